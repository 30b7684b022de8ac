// `fleet apply`, `rollback` and `delete` each ship one revision: a preflight, and then stage after stage. What goes
// wrong is among the session's warnings and errors.
#pragma once

#include "hubtether/admin/app_store.h"
#include "hubtether/fleet/stage_gate.h"

namespace hubtether::admin {

struct Shipment {
  fleet::Package package;
  fleet::Audience audience;
  std::optional<fleet::Revision> rollback_to;
  std::vector<fleet::StageOption> stages;
  fleet::Recipients others;  // of a rollback: they go back to another revision, by a shipment of their own
};

struct ObjectChange {
  std::string action, object;       // create, change, delete, or hold for a prune that needs approval
  std::vector<std::string> fields;  // no value but a workload's image
};

// What changes for the workers that stand on one revision, as the first of them would get it.
struct Upgrade {
  std::optional<fleet::Revision> from;
  fleet::Recipients workers;
  std::vector<ObjectChange> changes;
};

struct Preflight {
  fleet::RolloutPlan plan;
  std::vector<Upgrade> upgrades;
  std::size_t objects = 0;
};

// It writes nothing. Nothing, if the shipment has a mistake or must be refused.
Task<std::optional<Preflight>> preflight(AppStore& store, const Shipment& shipment, bool force);

Task<std::optional<Shipment>> prepare_rollback(AppStore& store, std::optional<fleet::Revision> to,
                                               std::optional<fleet::Audience> chosen);

struct Pace {
  Duration soak{}, timeout{};
  bool force = false;
};

struct StageOutcome {
  bool has_passed = false;
  std::optional<Duration> healthy_after;  // from its first write
  std::vector<std::string> silent;
};

struct RolloutOutcome {
  enum class End { passed, stopped, unhealthy };
  End end = End::stopped;
  bool has_written = false;
  std::map<std::size_t, StageOutcome> stages;  // those that this run has waited for
};

// `plan` gets another revision if another operator takes its number first.
Task<RolloutOutcome> roll_out(AppStore& store, const Shipment& shipment, fleet::RolloutPlan& plan, Pace pace);

}  // namespace hubtether::admin
