#include "hubtether/kube/client.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <iomanip>
#include <sstream>

#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/kube/framing.h"
#include "hubtether/runtime/breather.h"

namespace hubtether::kube {
namespace {

constexpr Duration longest_pause = 10s;
constexpr std::size_t largest_quick_answer = std::size_t{64} << 10;
constexpr std::size_t max_error_size = 600;

std::string group_path(const std::string& api_version) {
  const auto slash = api_version.find('/');
  if (slash == std::string::npos) return "/api/" + percent_encode(api_version);
  return "/apis/" + percent_encode(api_version.substr(0, slash)) + "/" + percent_encode(api_version.substr(slash + 1));
}

// Validation errors quote the values that they reject; the names of the fields are safe.
std::string without_values(const Json& status) {
  std::vector<std::string> causes;
  for (const Json& cause : elements(at(status, "details", "causes"))) {
    causes.push_back(text_at(cause, "field") + " (" + text_at(cause, "reason") + ")");
  }
  return causes.empty() ? "the server's text is withheld, as it may quote the Secret" : join(causes, ", ");
}

// A validation error quotes the whole rejected value and gives the reason last, so both ends are kept.
std::string both_ends(const std::string& message) {
  if (message.size() <= max_error_size) return message;
  return shorten(message, max_error_size / 2) + message.substr(message.size() - max_error_size / 4);
}

// From a header such as `299 - "a \"quoted\" text"`.
std::string warning_text(const std::string& header) {
  std::string code, agent, words;
  std::istringstream(header) >> code >> agent >> std::quoted(words);
  return words;
}

// Two resources can have one kind, and then the one that is stored can be watched.
const Json* resource_of(const Json& listing, const std::string& kind, bool any_spelling) {
  const std::string spelt = lowercase(kind);
  const Json* found = nullptr;
  for (const Json& entry : elements(at(listing, "resources"))) {
    const bool alike = lowercase(text_at(entry, "kind")) == spelt || text_at(entry, "name") == spelt ||
                       std::ranges::count(elements(at(entry, "shortNames")), Json(spelt)) > 0;
    const bool is_subresource = text_at(entry, "name").find('/') != std::string::npos;
    if (is_subresource || !(any_spelling ? alike : text_at(entry, "kind") == kind)) continue;
    if (std::ranges::count(elements(at(entry, "verbs")), Json("watch")) > 0) return &entry;
    if (found == nullptr) found = &entry;
  }
  return found;
}

// The calls that share a Retry-After: those for one kind. Its lists and watches are apart from the rest, since they
// alone are refused while its watch cache is not ready.
std::string flow_of(const Call& call, bool is_stream) {
  if (call.urgent) return "urgent";
  const std::string_view path = split(call.path, '?')[0];
  if (call.own) return std::string(path);
  auto steps = split(path, '/');
  const std::size_t plural = path.starts_with("/apis/") ? 4 : 3;
  if (steps.size() > plural + 2 && steps[plural] == "namespaces") steps[plural] = steps[plural + 2];
  steps.resize(std::min(steps.size(), plural + 1));
  return join({steps.begin(), steps.end()}, " ") + (is_stream ? " streams" : "");
}

void blank_out(std::string& text, const std::string& secret) {
  if (secret.size() >= 8) boost::replace_all(text, secret, "***");
}

}  // namespace

Error error_from(int http_status, const Json& body, bool secret) {
  if (text_at(body, "kind") != "Status") {
    return {
        fmt::format("HTTP {} without a Kubernetes Status: a proxy answered, or the kind is not served", http_status),
        http_status == 404 ? Fault::not_served : Fault::refused, http_status};
  }
  const std::string& message = text_at(body, "message");
  const bool about_access = http_status == 401 || http_status == 404 || http_status == 409 ||
                            (http_status == 403 && message.find(" cannot ") != std::string::npos);
  const std::string reason = shorten(text_at(body, "reason"), 40);
  Error error{fmt::format("{} {}", http_status, reason), Fault::refused, http_status};
  if (message != reason) error.message += ": " + both_ends(secret && !about_access ? without_values(body) : message);
  if (http_status == 404) error.fault = text_at(body, "details", "name").empty() ? Fault::not_served : Fault::not_found;
  return error;
}

std::string Resource::path(const std::string& ns, const std::string& name, const std::string& subresource) const {
  std::string path = group_path(api_version);
  if (namespaced && !ns.empty()) path += "/namespaces/" + percent_encode(ns);
  path += "/" + percent_encode(plural);
  if (!name.empty()) path += "/" + percent_encode(name);
  if (!subresource.empty()) path += "/" + subresource;
  return path;
}

Call apply_call(const Resource& resource, const std::string& ns, const Json& object, const std::string& manager) {
  return {.method = "PATCH",
          .path = resource.path(ns, name_of(object)) + "?force=true&fieldManager=" + percent_encode(manager),
          .body = dump_for_yaml(object),
          .content_type = apply_patch,
          .timeout = patient_timeout};
}

Client::Client(std::shared_ptr<Credentials> credentials, net::Peer peer, const net::Dialer& dial)
    : peer_(peer), credentials_(std::move(credentials)), transport_(dial(credentials_->route(), peer)) {}

Client::Client(const Access& access, net::Peer peer, Scope& parent, const net::Dialer& dial)
    : Client(std::make_shared<Credentials>(access, parent), peer, dial) {}

Duration Client::pause_left(const Call& call) const { return pause_of(flow_of(call, false)); }

Duration Client::pause_of(const std::string& flow) const {
  const auto pause = pauses_.find(flow);
  return pause == pauses_.end() ? Duration{} : std::max(pause->second.until - runtime::now(), Duration{});
}

// A server asks for the same short pause however long it is overloaded, so each one that did not help is doubled.
void Client::begin_pause(const std::string& flow, Duration asked, MonoTime sent) {
  Pause& pause = pauses_[flow];
  pause.length = std::min(std::max(asked, sent >= pause.until ? 2 * pause.length : pause.length), longest_pause);
  const Duration most = std::min(pause.length * 5 / 4, longest_pause);
  const Duration least = std::max(most * 4 / 5, std::min(asked, most));
  pause.until = std::max(pause.until, runtime::now() + runtime::jitter(least, most));
}

Task<Result<std::string>> Client::send(Call call, net::Request request, Stop stop) {
  const std::string flow = flow_of(call, request.stream.has_value());
  while (!call.urgent && pause_of(flow) > 0s) {
    if (call.impatient) co_return fail(Error{"429 TooManyRequests: the server asked to wait", Fault::refused, 429});
    if (!co_await runtime::sleep(pause_of(flow), stop)) co_return fail("stopped", Fault::stopped);
  }
  auto ready = co_await credentials_->refresh(call.timeout, stop);
  if (ready) ready = transport_->use_tls(credentials_->current().tls);
  if (!ready) co_return fail(ready.error());

  request.method = std::move(call.method);
  request.target = std::move(call.path);
  if (!call.body.empty()) request.content_type = std::move(call.content_type);
  request.body = std::move(call.body);
  request.bearer_token = call.token.empty() ? credentials_->current().token : call.token;
  request.accept = std::move(call.accept);
  request.timeout = call.timeout;
  request.urgent = call.urgent;
  request.goes_first = call.own;
  request.gzip = is_far() && !request.is_watch();
  request.permitted = std::move(call.permitted);
  const MonoTime sent = runtime::now();
  auto response = co_await transport_->send(request, stop);
  const bool is_refused = response && response->status == 401 && call.token.empty();
  if (std::string other = is_refused ? credentials_->other_token(request.bearer_token) : ""; !other.empty()) {
    request.bearer_token = std::move(other);
    response = co_await transport_->send(request, stop);
    if (response && response->status != 401 && response->status < 500) credentials_->prefer(request.bearer_token);
  }
  if (!response) co_return fail(response.error());
  if (call.remarks != nullptr) {
    call.remarks->date = parse_http_date(response->date);
    for (std::string& header : response->warnings) {
      blank_out(header, request.bearer_token);
      call.remarks->warnings.push_back(warning_text(header));
    }
  }
  if (response->status == 429 || (call.urgent && response->retry_after)) {
    if (call.own) pauses_.erase(flow);  // its pauses do not grow: the agent's own objects go first
    begin_pause(flow, response->retry_after.value_or(1s), sent);
  } else if (pause_of(flow) == 0s) {
    pauses_.erase(flow);
  }
  if (response->status / 100 == 2) co_return std::move(response->body);

  if (response->status == 401) credentials_->rejected();
  blank_out(response->body, request.bearer_token);
  const Json status = parse_answer(response->body).value_or(Json());
  if (call.remarks != nullptr) call.remarks->status = status;
  Error error = error_from(response->status, status, call.secret);
  const std::string expired = response->status == 401 ? credentials_->expiry_notice() : "";
  if (!expired.empty()) error.message += ": " + expired;
  co_return fail(std::move(error));
}

Task<Result<Json>> Client::call(Call call, Stop stop) {
  const auto body = co_await send(std::move(call), {}, stop);
  if (!body) co_return fail(body.error());
  Result<Json> parsed;
  {
    const runtime::LongStep step;
    parsed = parse_answer(*body);
  }
  while (body->size() > largest_quick_answer && runtime::is_taking_breather()) co_await runtime::yield();
  if (!parsed) co_return fail("the answer did not come from a Kubernetes API server", parsed.error());
  if (text_at(*parsed, "kind").empty())
    co_return fail("the answer did not come from a Kubernetes API server: it has no kind");
  co_return parsed;
}

Task<Result<>> Client::stream(Call call, net::Stream stream, Stop stop) {
  stream.receive = [receive = std::move(stream.receive)](std::string_view bytes) -> Result<> {
    try {
      return receive(bytes);
    } catch (const Json::exception& error) {
      return fail(unexpected_shape(error));
    }
  };
  const auto body = co_await send(std::move(call), {.stream = std::move(stream)}, stop);
  co_return body.map([](const std::string&) {});
}

Task<Result<Resource>> Client::discover(std::string api_version, std::string kind, Stop stop, Lookup lookup) {
  if (const auto known = resources_.find({api_version, kind}); known != resources_.end()) co_return known->second;
  if (!is_api_version(api_version)) co_return fail("\"" + api_version + "\" is not an apiVersion", Fault::not_served);
  const auto listing =
      co_await call({.path = group_path(api_version), .timeout = lookup.timeout, .urgent = lookup.urgent}, stop);
  if (!listing && listing.error().status == 0) co_return fail(listing.error());
  if (!listing && listing.error().status != 404) co_return fail("discovering " + api_version, listing.error());
  if (listing && text_at(*listing, "kind") != "APIResourceList")
    co_return fail("the answer to discovery did not come from a Kubernetes API server");
  if (const Json* entry = listing ? resource_of(*listing, kind, lookup.any_spelling) : nullptr) {
    const std::string& real_kind = text_at(*entry, "kind");
    co_return resources_[{api_version, real_kind}] = {api_version, real_kind, text_at(*entry, "name"),
                                                      is_true(at(*entry, "namespaced"))};
  }
  co_return fail(fmt::format("{} {} is not served (404): is its CRD installed?", api_version, kind), Fault::not_served);
}

void Client::recover() {
  is_held_off_ = false;
  transport_->drop_overtaken();
  recovered_.notify();
}

void Client::reset(Duration patience) {
  ++resets_;
  transport_->drop_connections(patience);
}

void Client::doubt(Duration patience) {
  ++resets_;
  transport_->doubt_connections(patience);
}

}  // namespace hubtether::kube
