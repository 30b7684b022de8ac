#include "hubtether/daemon/key_keeper.h"

#include "hubtether/state/tokens.h"

namespace hubtether::daemon {

KeyKeeper::KeyKeeper(kube::Client& worker, std::string ns, std::function<void()> changed, Scope& parent)
    : worker_(worker), ns_(std::move(ns)), changed_(std::move(changed)), scope_(parent) {}

Task<Result<>> KeyKeeper::load(Stop stop) {
  auto key = co_await state::load_hash_key(worker_, ns_, stop);
  if (key && key->empty()) key = co_await state::store_hash_key(worker_, ns_, state::new_hash_key(), stop);
  if (!key && key.error().status != 403) co_return fail(key.error());
  key_ = key.value_or("");
  if (!key)
    error_ = "the key for hashes of Secrets is kept in Secret " + ns_ + "/" + state::token_secret +
             ", which the agent may not use; apply `hubtether manifests` on the worker";
  scope_.spawn(
      kube::watch(worker_, {"v1", "Secret", ns_, "", state::token_secret}, *this, kube::local_retry, scope_.token()));
  scope_.spawn(keep_stored());
  co_return Result<>();
}

void KeyKeeper::note(const Json& secret) {
  const std::string stored = state::hash_key_in(secret);
  is_lost_ = stored.empty();
  if (is_lost_) lost_.notify();
  if (!is_lost_ && stored != key_) changed_();
}

Task<> KeyKeeper::keep_stored() {
  const Stop stop = scope_.token();
  const std::string key = key_.empty() ? state::new_hash_key() : key_;
  for (int failures = 0; !stop.stop_requested();) {
    if (!is_lost_) {
      co_await lost_.wait(stop);
      continue;
    }
    is_lost_ = false;
    const auto stored = co_await state::store_hash_key(worker_, ns_, key, stop);
    is_lost_ |= !stored;
    failures = stored ? 0 : failures + 1;
    if (!stored) co_await runtime::sleep(backoff(failures, 100ms, 1min), stop);
  }
}

}  // namespace hubtether::daemon
