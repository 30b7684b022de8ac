// What one object needs, given what is desired, what is live and how far both can be trusted. Changes nothing.
#pragma once

#include "hubtether/holds/held_objects.h"
#include "hubtether/holds/job_runs.h"
#include "hubtether/holds/pruner.h"
#include "hubtether/holds/rollback_guard.h"
#include "hubtether/plan/job.h"

namespace hubtether::plan {

using holds::Hold, holds::ObjectId;

// All that is known, read-only.
struct View : table::View {
  const holds::Holds& holds;
  const holds::JobRuns& runs;
  const holds::RollbackGuard& guard;
};

// An object is in one of `all_states`. One that is synced may be listed as unhealthy or incomplete too. A manifest that
// is skipped makes no object.
enum class State { synced, pending, failed, held, unhealthy, incomplete, skipped };
inline constexpr int listed_states = static_cast<int>(State::skipped) + 1;
inline constexpr std::array all_states{State::synced, State::pending, State::failed, State::held};
std::string_view to_string(State state);

struct ObjectVerdict {
  std::optional<std::size_t> rule;  // nothing if the object is no concern of any rule
  State state = State::synced;
  std::optional<Action> action;
  std::string message;
  bool is_orphan = false;
  bool is_in_use = false;      // an orphan that waits for its bundle. It can be decided on, though it may have no hold
  bool is_cascading = false;   // an orphan that is held for the data that would go with it or with its bundle
  const Hold* hold = nullptr;  // also one that has been approved or disowned. A leftover is held without one
  ObjectId hold_id = 0;
};

ObjectVerdict reconcile(const View& view, const Entry& entry);

// The job that makes the object what `hub` desires.
Job job_for(const View& view, const Entry& entry, Action action, table::Origin origin);

}  // namespace hubtether::plan
