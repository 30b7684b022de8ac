// The ConfigMap that holds the state.
#pragma once

#include <variant>

#include "hubtether/core/digest.h"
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
  // Fails with 409 if anyone else has written since. A save that was stored but not answered is this process's own.
  Task<Result<>> save(State state, std::function<bool()> permitted, Duration timeout, Stop stop);

  // Calls `deleted` if the ConfigMap goes, so that it can be written again before a restart needs it.
  Task<> watch_for_deletion(std::function<void()> deleted, Stop stop);

 private:
  std::monostate convert(const Json& /*object*/) override { return {}; }  // only whether it exists matters
  void updated() override;
  kube::Query query() const { return {"v1", "ConfigMap", ns_, "", name}; }
  Task<Result<>> write(Json object, std::function<bool()> permitted, Duration timeout, Stop stop);
  Task<Result<bool>> find_unanswered_save(Duration timeout, Stop stop);

  std::function<void()> deleted_;
  kube::Client& worker_;
  std::string ns_;
  std::string version_;          // that this process last loaded or saved; empty while there is none
  std::set<Digest> unanswered_;  // what the saves since then held, if they may have been stored
};

}  // namespace hubtether::state
