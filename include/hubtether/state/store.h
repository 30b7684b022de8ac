// The ConfigMap that holds the state.
#pragma once

#include "hubtether/kube/watcher.h"
#include "hubtether/state/state.h"

namespace hubtether::state {

class StateStore final : kube::WatchHandler {
 public:
  static constexpr const char* name = "hubtether-state";

  StateStore(kube::Client& worker, std::string ns) : worker_(worker), ns_(std::move(ns)) {}

  // Empty only if there is no such ConfigMap.
  Task<Result<State>> load(Stop stop);
  bool exists() const { return !version_.empty(); }  // as of the last load or save
  // Fails with 409 if anyone else has written since.
  Task<Result<>> save(State state, std::function<bool()> permitted, Duration timeout, Stop stop);

  // Calls `deleted` if the ConfigMap goes, so that it can be written again before a restart needs it.
  Task<> watch_for_deletion(std::function<void()> deleted, Stop stop);

 private:
  void note_deletion(const std::string& version);

  void list_started(const kube::Resource& /*resource*/) override { is_listed_ = false; }
  void listed(Json /*object*/) override { is_listed_ = true; }
  void list_finished(const std::string& version) override;
  void changed(Json object, bool deleted) override;

  std::function<void()> deleted_;
  kube::Client& worker_;
  std::string ns_;
  std::string version_;  // empty while there is none
  bool is_listed_ = false;
  std::string absent_at_;  // the version of a list that lacked it, since the latest save began
};

}  // namespace hubtether::state
