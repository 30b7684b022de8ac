#include "hubtether/daemon/token_keeper.h"

#include "hubtether/kube/renewal.h"

namespace hubtether::daemon {
namespace {

void stop_renewing(kube::Credentials& credentials) {
  credentials.set_renewal(std::nullopt);
  credentials.renewal_error.clear();
}

Task<Result<>> store_in_file(std::optional<kube::Renewal>& in_file, kube::Renewal renewal) {
  auto stored = state::store_worker_token(renewal);
  if (stored) in_file = std::move(renewal);
  co_return stored;
}

// The task keeps its client, which a reload may drop.
Task<> renew_hub_token(std::string hub, std::shared_ptr<kube::Client> client, kube::RenewalStore store, Stop stop) {
  co_await kube::keep_renewing(std::move(hub), *client, std::move(store), std::move(stop));
}

}  // namespace

TokenKeeper::TokenKeeper(kube::Client& worker, std::string ns, HubRegistry& registry, Scope& parent)
    : worker_(worker), ns_(std::move(ns)), registry_(registry), scope_(parent) {}

void TokenKeeper::configure(const config::Config& config) {
  const HubRegistry::CredentialsByName& hubs = registry_.credentials();
  renew_worker_token(config.worker.renews());
  hubs_.clear();
  for (const config::Hub& hub : config.hubs) {
    if (hub.renew) {
      hubs_[hub.name] = hubs.at(hub.name);
    } else {
      stop_renewing(*hubs.at(hub.name));
    }
  }
  if (hubs_.empty()) {
    watching_.reset();
  } else if (!watching_) {
    watching_.emplace(scope_);
    watching_->spawn(kube::watch(worker_, {"v1", "Secret", ns_, "", marks::token_secret}, *this, kube::local_retry,
                                 watching_->token()));
  }
  offer_stored();
  set_leading(leading_);
}

void TokenKeeper::renew_worker_token(bool wanted) {
  kube::Credentials& credentials = worker_.credentials();
  if (wanted == renewing_worker_.has_value()) return;
  if (!wanted) {
    renewing_worker_.reset();
    return stop_renewing(credentials);
  }
  in_file_ = state::load_worker_token();
  credentials.set_renewal(in_file_);
  kube::RenewalStore file{
      .has = [this](const kube::Renewal& renewal) { return in_file_ == renewal; },
      .put = [this](kube::Renewal renewal, const Stop&) { return store_in_file(in_file_, std::move(renewal)); }};
  renewing_worker_.emplace(scope_);
  renewing_worker_->spawn(kube::keep_renewing("the worker", worker_, std::move(file), renewing_worker_->token()));
}

void TokenKeeper::set_leading(bool leading) {
  leading_ = leading;
  renewing_hubs_.emplace(scope_);
  if (!leading) return;
  for (const auto& [name, credentials] : hubs_) {
    kube::RenewalStore secret{std::bind_front(&TokenKeeper::has, this, name),
                              std::bind_front(&TokenKeeper::store, this, name)};
    renewing_hubs_->spawn(renew_hub_token(name, registry_.client(name), std::move(secret), renewing_hubs_->token()));
  }
}

bool TokenKeeper::has(const std::string& hub, const kube::Renewal& renewal) const {
  const state::HubTokens* tokens = find(marks::token_secret);
  return read_ && *read_ && tokens != nullptr && tokens->contains(hub) && tokens->at(hub) == renewal;
}

// Also fails if the Secret cannot be read, since a restart would then lose the token.
Task<Result<>> TokenKeeper::store(std::string hub, kube::Renewal renewal, Stop stop) {
  const Sequence asked = asking();
  const auto secret = co_await state::store_hub_token(worker_, ns_, std::move(hub), std::move(renewal), stop);
  if (!secret || stop.stop_requested()) co_return secret.map([](const Json&) {});
  answered(asked, marks::token_secret, *secret);
  co_return read_.value_or(Result<>());
}

Task<> TokenKeeper::wait_for_stored(Stop stop) {
  if (watching_ && !read_) co_await was_read_.wait(std::move(stop), kube::patient_timeout);
}

// A newer token that this instance has not stored yet is kept.
void TokenKeeper::offer_stored() {
  const state::HubTokens* tokens = find(marks::token_secret);
  if (tokens == nullptr) return;
  for (const auto& [name, credentials] : hubs_) {
    const auto stored = state::token_for(*tokens, name, credentials->route().endpoint.str());
    const auto& known = credentials->known_renewal();
    if (stored && (!known || stored->at > known->at)) credentials->set_renewal(stored);
  }
}

void TokenKeeper::synced() {
  read_ = Result<>();
  was_read_.notify();
}

void TokenKeeper::interrupted(const Error& why) {
  if (kube::is_routine(why)) return;
  read_ = fail(why);
  was_read_.notify();
}

}  // namespace hubtether::daemon
