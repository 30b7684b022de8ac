// Whether a stage of a rollout has passed, by its workers' reports. Pure: time is an argument.
#pragma once

#include "hubtether/fleet/rollout.h"

namespace hubtether::fleet {

struct Goal {
  std::string rule, app;
  Revision revision = 0;
  Removal removal = Removal::none;

  const AppStatus* status_on(const Member& member) const;  // null if its report does not name the application
  // Completes "worker-1: ...". Empty once all of this very revision is applied and healthy.
  std::string why_unmet(const Member& member) const;
};

struct StageStanding {
  Recipients passed, soaking, waiting, silent;  // of this stage and the earlier ones, which must stay healthy
  bool has_passed = false;
  std::optional<MonoTime> healthy_at;  // when the last of this stage's workers was first heard to be so
  Duration soak_left{};                // by the last reports
};

class StageGate {
 public:
  StageGate(Goal goal, Duration soak) : goal_(std::move(goal)), soak_(soak) {}

  void observe(const std::string& worker, const Member& member, MonoTime now);
  // A worker has soaked when it says so: the last report of one that has died is healthy too.
  // A silent worker neither passes nor blocks, but a stage needs one of its own that has passed. A removal does not.
  StageStanding judge(const RolloutPlan& plan, std::size_t stage, MonoTime now);

  const Goal& goal() const { return goal_; }

 private:
  Goal goal_;
  Duration soak_;
  std::map<std::string, MonoTime> healthy_since_;
};

}  // namespace hubtether::fleet
