#include "hubtether/kube/credentials.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::kube {

// A certificate and its key may be replaced one after the other, so the old pair is used for this long.
constexpr Duration swap_grace = 2s;
// Two writes within one tick of the file system's clock have the same timestamp.
constexpr Duration reread_every = 30s;

Credentials::Credentials(Access access, Scope& parent)
    : access_(std::move(access)), scope_(parent), renewal_(access_.renewal) {}

Result<> Credentials::read_files() {
  stamps_.clear();
  Login login = access_.login;
  if (!access_.kubeconfig.empty()) {
    for (const std::string& path : access_.kubeconfigs()) stamps_[path] = stamp_of(path);
    auto context = read_kubeconfig(access_);
    if (!context) return fail(context.error().message, Fault::credential);
    // Never send this server a credential that is meant for another. The config reload will pick up the change.
    if (context->route.endpoint != access_.route.endpoint) {
      return fail(access_.kubeconfig + " now names another server", Fault::credential);
    }
    login = std::move(context->login);
  }
  for (Material* material : {&login.ca, &login.token, &login.certificate, &login.key}) {
    if (material->file.empty()) continue;
    const Fault fault = material == &login.ca ? Fault::certificate : Fault::credential;
    stamps_[material->file] = stamp_of(material->file);
    auto content = read_file(material->file);
    if (!content) return fail(content.error().message, fault);
    if (trim(*content).empty()) return fail(material->file + " is empty", fault);
    material->content = std::move(*content);
  }

  token_file_ = login.token.file;
  certificate_file_ = login.certificate.file;
  Secrets read{.tls = {.certificate = login.certificate.content, .key = login.key.content},
               .token = std::string(trim(login.token.content))};
  if (!login.ca.empty()) read.tls.ca = login.ca.content;
  if (read.tls != current_.tls) {
    if (const auto usable = net::make_tls_context(read.tls); !usable) {
      const std::string& file = usable.error().fault == Fault::certificate ? login.ca.file : login.certificate.file;
      const std::string& origin = file.empty() ? access_.kubeconfig : file;
      return origin.empty() ? fail(usable.error()) : fail(origin, usable.error());
    }
  }
  if (login.exec && login.exec == plugin_) {
    Secrets issued = current_;
    issued.tls.ca = read.tls.ca;
    use(std::move(issued));
    return {};
  }
  if (read.token != given_token_) fell_back_ = false;
  given_token_ = read.token;
  read.token = chosen_token();
  use(std::move(read));
  plugin_ = std::move(login.exec);
  renew_at_ = plugin_valid_until_ = {};
  return {};
}

void Credentials::set_login(Login login) {
  if (login == access_.login) return;
  access_.login = std::move(login);
  files_ = read_files();
  usable_until_ = {};
}

Result<> Credentials::refresh_files() {
  const MonoTime now = runtime::now();
  const auto changed = [](const auto& file) { return stamp_of(file.first) != file.second; };
  if (!files_ || now - read_at_ > reread_every || std::ranges::any_of(stamps_, changed)) {
    if (files_) usable_until_ = now + swap_grace;
    files_ = read_files();
    read_at_ = now;
  }
  return now < usable_until_ ? Result<>() : files_;
}

Task<> Credentials::renew(std::shared_ptr<Credentials> /*kept_alive*/) {
  const ExecPlugin plugin = *plugin_;
  auto issued = co_await run_plugin(plugin, access_.route, current_.tls.ca.value_or(""), scope_.token());
  const MonoTime now = runtime::now();
  plugin_running_ = false;
  plugin_done_.notify();
  if (plugin != plugin_) co_return;
  plugin_result_ = issued.map([](const Secrets&) {});
  if (!issued) {
    renew_at_ = now + backoff(plugin_failures_++, 500ms, 5s);
    co_return;
  }
  // The local clock may be wrong, so a token that looks expired is still sent.
  const Duration life = issued->expires ? std::max<Duration>(*issued->expires - runtime::wall_time(), 1s) : 24h * 365;
  plugin_failures_ = 0;
  issued_at_ = now;
  plugin_valid_until_ = now + life;
  renew_at_ = now + life - std::min<Duration>(life / 4, 1min);
  issued->tls.ca = current_.tls.ca;
  use(std::move(*issued));
}

Task<Result<>> Credentials::refresh(Duration timeout, Stop stop) {
  if (auto files = refresh_files(); !files || !plugin_) co_return files;
  if (!plugin_running_ && runtime::now() >= renew_at_) {
    plugin_running_ = true;
    scope_.spawn(renew(shared_from_this()));
  }
  if (runtime::now() >= plugin_valid_until_ && plugin_running_ && !co_await plugin_done_.wait(stop, timeout)) {
    co_return fail("the credential plugin gave no answer within " + format_duration(timeout), Fault::credential);
  }
  co_return runtime::now() < plugin_valid_until_ ? Result<>() : plugin_result_;
}

std::string Credentials::expiry_notice() const {
  if (!credential_expiry_ || *credential_expiry_ > runtime::wall_time()) return "";
  const bool is_token = current_.tls.certificate.empty();
  const std::string& file = is_token ? token_file_ : certificate_file_;
  const std::string what = std::string(is_token ? "the token" : "the client certificate") + " expired at " +
                           format_time(*credential_expiry_);
  if (plugin_) return what + ", as the credential plugin gave it";
  if (file.empty() && access_.kubeconfig.empty()) return what + "; `hubtether fleet update` brings a new one";
  return what + "; put a new one in " + (file.empty() ? access_.kubeconfig : file);
}

bool Credentials::rejected() {
  if (!plugin_result_ || runtime::now() - issued_at_ < 1s) return false;
  rejected_at_ = runtime::wall_time();
  renew_at_ = plugin_valid_until_ = {};
  return true;
}

RenewalUse Credentials::renewal_use() const {
  if (!renewal_ || given_token_.empty()) return RenewalUse::never;
  return use_of(*renewal_, given_token_, access_.route.endpoint.str(), runtime::wall_time());
}

const std::string& Credentials::chosen_token() const {
  return renewal_use() == (fell_back_ ? RenewalUse::as_fallback : RenewalUse::first) ? renewal_->token : given_token_;
}

void Credentials::choose_token() {
  if (!given_token_.empty()) use({current_.tls, chosen_token()});
}

void Credentials::set_renewal(std::optional<Renewal> renewal) {
  renewal_ = std::move(renewal);
  fell_back_ = false;
  choose_token();
}

const Renewal* Credentials::renewal() const {
  return renewal_ && renewal_->token == current_.token ? &*renewal_ : nullptr;
}

std::string Credentials::other_token(const std::string& refused) const {
  if (renewal_use() == RenewalUse::never) return "";
  const std::string& other = refused == renewal_->token ? given_token_ : renewal_->token;
  const auto expires = claims_of(other).expires;
  return expires && *expires <= runtime::wall_time() ? "" : other;
}

void Credentials::prefer(const std::string& accepted) {
  if (accepted == current_.token || accepted != other_token(current_.token)) return;
  fell_back_ = !fell_back_;
  choose_token();
}

void Credentials::use(Secrets latest) {
  if (latest == current_) return;
  current_ = std::move(latest);
  const auto chain = net::describe_certificates(current_.tls.certificate);
  const auto roots = net::describe_certificates(current_.tls.ca.value_or(""));
  credential_expiry_ = current_.expires ? current_.expires
                       : chain.empty()  ? claims_of(current_.token).expires
                                        : chain.front().expires;
  ca_expiry_.reset();
  authorities_.clear();
  for (const net::CertificateInfo& root : roots) {
    ca_expiry_ = std::max(ca_expiry_, std::optional(root.expires));
    authorities_.push_back(root.id);
  }
}

}  // namespace hubtether::kube
