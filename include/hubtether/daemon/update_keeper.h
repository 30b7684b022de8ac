// Keeps the update in force on the worker. Every instance reads it from there, and only the Lease's holder writes it.
// Its serial never goes down: the holder writes it again if it is deleted, or an older one is restored.
#pragma once

#include "hubtether/kube/cache.h"
#include "hubtether/state/kept_update.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class UpdateKeeper final : kube::Cache<KeptUpdate> {
 public:
  struct Callbacks {
    std::function<bool()> holds_lease;
    std::function<void(const KeptUpdate&)> changed;
  };

  // `address` is this worker's, as an update gives it. `known` is the one in force before a change of `worker`.
  UpdateKeeper(kube::Client& worker, std::string ns, std::string address, const KeptUpdate& known, Callbacks callbacks,
               Scope& parent);

  Task<Result<>> load(Stop stop);  // by a consistent read
  Task<Result<>> store(KeptUpdate kept, Stop stop);

 private:
  Task<> keep_stored();
  bool is_lost() const;

  KeptUpdate convert(const Json& secret) override { return state::update_in(secret); }
  void updated() override;

  kube::Client& worker_;
  const std::string ns_, address_;
  const Callbacks callbacks_;
  Scope scope_;
  KeptUpdate newest_;
  Signal updated_;
};

}  // namespace hubtether::daemon
