// The ConfigMap that holds the state.
#pragma once

#include <variant>

#include "hubtether/kube/cache.h"
#include "hubtether/state/state.h"

namespace hubtether::state {

class StateStore final : kube::Cache<std::monostate> {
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
  std::monostate convert(const Json& /*object*/) override { return {}; }  // only whether it exists matters
  void updated() override;

  std::function<void()> deleted_;
  kube::Client& worker_;
  std::string ns_;
  std::string version_;  // that this process last loaded or saved; empty while there is none
};

}  // namespace hubtether::state
