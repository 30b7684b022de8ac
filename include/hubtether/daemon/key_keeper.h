// Reads the key for the hashes of Secrets, makes one if there is none, and stores it again if it is deleted.
#pragma once

#include "hubtether/kube/watcher.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class KeyKeeper final : kube::WatchHandler {
 public:
  // `changed` is called if the stored key comes to be another than the one that load() gave.
  KeyKeeper(kube::Client& worker, std::string ns, std::function<void()> changed, Scope& parent);

  // One attempt. That the agent lacks the right is no failure: key() is then empty, and error() says what to do.
  Task<Result<>> load(Stop stop);
  const std::string& key() const { return key_; }
  const std::string& error() const { return error_; }

 private:
  Task<> keep_stored();
  void note(const Json& secret);

  void list_started(const kube::Resource& /*resource*/) override { listed_ = Json(); }
  void listed(Json object) override { listed_ = std::move(object); }
  void list_finished(const std::string& /*version*/) override { note(listed_); }
  void changed(Json object, bool deleted) override { note(deleted ? Json() : object); }

  kube::Client& worker_;
  std::string ns_;
  std::function<void()> changed_;
  Scope scope_;
  std::string key_, error_;
  Json listed_;
  bool is_lost_ = false;
  Signal lost_;
};

}  // namespace hubtether::daemon
