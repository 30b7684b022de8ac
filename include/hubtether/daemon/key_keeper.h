// Reads the key for the hashes of Secrets, makes one if there is none, and stores it again if it is deleted.
#pragma once

#include "hubtether/kube/cache.h"
#include "hubtether/state/tokens.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class KeyKeeper final : kube::Cache<std::string> {
 public:
  // `changed` is called if the stored key comes to be another than the one that load() gave.
  KeyKeeper(kube::Client& worker, std::string ns, std::function<void()> changed, Scope& parent);

  // One attempt, as only Secrets need the key. If it fails, key() is empty, error() says why, and this goes on trying.
  Task<> load(Stop stop);
  const std::string& key() const { return key_; }
  const std::string& error() const { return error_; }

 private:
  Task<Result<std::string>> read_or_store(std::string key, Stop stop);
  Task<> keep_stored();

  std::string convert(const Json& secret) override { return state::hash_key_in(secret); }
  void updated() override { synced(); }
  void synced() override;

  kube::Client& worker_;
  std::string ns_;
  std::function<void()> changed_;
  Scope scope_;
  std::string key_, error_;
  bool is_in_doubt_ = false;
  Signal doubted_;
};

}  // namespace hubtether::daemon
