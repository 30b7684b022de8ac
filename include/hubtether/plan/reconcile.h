// What one object needs, given what is desired, what is live and how far both can be trusted. Changes nothing.
#pragma once

#include "hubtether/plan/caches.h"
#include "hubtether/plan/holds.h"
#include "hubtether/plan/job.h"
#include "hubtether/plan/job_runs.h"
#include "hubtether/plan/rollback_guard.h"

namespace hubtether::plan {

// All that is known, read-only.
struct View {
  const std::vector<rules::Rule>& rules;
  const ObjectTable& objects;
  const Caches& caches;
  const Holds& holds;
  const JobRuns& runs;
  const RollbackGuard& guard;

  const RuleCache& cache_of(std::size_t rule) const { return caches.of_hub(*objects.followed())[rule]; }
};

// An object is in one of `all_states`. One that is synced may be listed as unhealthy too.
enum class State { synced, pending, failed, held, unhealthy };
inline constexpr std::array all_states{State::synced, State::pending, State::failed, State::held};
std::string_view to_string(State state);

struct ObjectVerdict {
  std::optional<std::size_t> rule;  // nothing if the object is no concern of any rule
  State state = State::synced;
  std::optional<Action> action;
  std::string message;
  bool is_orphan = false;
  const Hold* hold = nullptr;  // also one that has been approved or disowned. A leftover is held without one
  ObjectId hold_id = 0;
};

ObjectVerdict reconcile(const View& view, const Entry& entry);

// The job that makes the object what `hub` desires.
Job job_for(const View& view, const Entry& entry, Action action, Origin origin);

// The rule that a live object belongs to. If that has left the config, the rule that takes leftovers.
std::optional<std::size_t> rule_of(const View& view, const Entry& entry);

// What an orphan's hold is known by. A leftover has another id than it had under its rule, so that no approval of that
// rule's prunes deletes it.
ObjectId prune_hold_id(const rules::Rule& rule, const LiveObject& live);

// An orphan may have moved to any rule that can own it, so each of them must have shown that it has not.
// Why the orphan of `rule` cannot be judged yet; empty text if that is only a matter of moments.
std::optional<std::string> prune_obstacle(const View& view, const Entry& entry, std::size_t rule);
// Whether every watch is open that would show a new source for the object, or a change of the object itself.
bool is_watched(const View& view, const Key& key);

// Whether every list that the followed hub needs has ended in one of these ways.
enum class Lists { whole_or_not_served, whole_or_failing };
bool is_loaded(const View& view, Lists lists);
// The same, and every object that a rule may own has been listed.
bool has_seen_every_object(const View& view, Lists lists = Lists::whole_or_not_served);

}  // namespace hubtether::plan
