#include "hubtether/daemon/key_keeper.h"

#include <fmt/core.h>

namespace hubtether::daemon {

KeyKeeper::KeyKeeper(kube::Client& worker, std::string ns, std::function<void()> changed, Scope& parent)
    : worker_(worker), ns_(std::move(ns)), changed_(std::move(changed)), scope_(parent) {}

Task<> KeyKeeper::load(Stop stop) {
  const auto key = co_await read_or_store(state::new_hash_key(), stop);
  key_ = key.value_or("");
  if (!key) {
    error_ = fmt::format("it needs the key in Secret {}/{}: {}{}", ns_, marks::token_secret, key.error().message,
                         key.error().status == 403 ? "; apply `hubtether manifests` on the worker" : "");
  }
  is_in_doubt_ = !key;
  scope_.spawn(keep_stored());
  const kube::Query secret{"v1", "Secret", ns_, "", marks::token_secret};
  if (key) scope_.spawn(kube::watch(worker_, secret, *this, kube::local_retry, scope_.token()));
}

Task<Result<std::string>> KeyKeeper::read_or_store(std::string key, Stop stop) {
  auto stored = (co_await state::load_secret(worker_, ns_, stop)).map(state::hash_key_in);
  if (stored && stored->empty()) stored = co_await state::store_hash_key(worker_, ns_, std::move(key), stop);
  co_return stored;
}

void KeyKeeper::synced() {
  is_in_doubt_ |= objects().empty() || objects().begin()->second != key_;
  doubted_.notify();
}

Task<> KeyKeeper::keep_stored() {
  const Stop stop = scope_.token();
  for (int failures = 0; !stop.stop_requested();) {
    if (!is_in_doubt_) {
      co_await doubted_.wait(stop);
      continue;
    }
    is_in_doubt_ = false;
    const auto stored = co_await read_or_store(key_.empty() ? state::new_hash_key() : key_, stop);
    if (stored && *stored != key_) changed_();
    is_in_doubt_ |= !stored;
    failures = stored ? 0 : failures + 1;
    if (!stored) co_await runtime::sleep(backoff(failures, 100ms, 10s), stop);
  }
}

}  // namespace hubtether::daemon
