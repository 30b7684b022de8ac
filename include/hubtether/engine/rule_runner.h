// A runner keeps the planner told of what one rule desires on one hub. Every hub's runners run all the time, which is
// what keeps a standby warm.
#pragma once

#include "hubtether/engine/snapshot.h"
#include "hubtether/engine/source_cache.h"
#include "hubtether/engine/targets.h"

namespace hubtether::engine {

// What rules may know of a hub besides its objects.
struct HubFacts {
  const kube::Credentials* credentials = nullptr;
  Json record;  // null while there is none
  std::optional<rules::Inputs::Term> term;
  std::uint64_t revision = 0;  // moves when either of those does
  std::uint64_t records = 0;   // moves when the record goes, comes or is replaced
  Sequence read_at = 0;        // when the latest read of the record started
};

rules::HubAccess access_of(const kube::Credentials& credentials);

class RuleRunner {
 public:
  virtual ~RuleRunner() = default;

  // Brings the planner up to date, as far as it may render. Returns when to call again even if nothing changes.
  virtual std::optional<MonoTime> refresh(MonoTime /*now*/, bool /*may_render*/) { return std::nullopt; }
  // The agent has just begun to follow this hub.
  virtual void followed() {}
  // Raises the rule's `proven` to `token`, once the planner has all that lists started from now on show.
  virtual void request_proof(Sequence token) = 0;

  // Of a rule that keeps its sources. A snapshot is nothing while they are not listed, or that group is to be rendered.
  virtual std::vector<GroupId> groups() const { return {}; }
  virtual std::optional<Snapshot> snapshot(const GroupId& /*group*/) { return std::nullopt; }
  // Equal on two hubs only if their snapshots have the same sources, and far quicker to get.
  virtual std::optional<std::size_t> copy_hash(const GroupId& /*group*/) { return std::nullopt; }
};

struct RenderingCallbacks {
  std::function<void()> rendered;
  std::function<void(const GroupId&, bool was_for_worker)> group_changed;  // in a rule that keeps its sources
  std::function<void()> thread_moved;  // the side thread has ended, or is free for another runner
};

// For a rule that maps one object at a time. It notifies `changed` of anything new.
std::unique_ptr<RuleRunner> streaming_runner(table::Origin origin, plan::Planner& planner, Informers& informers,
                                             Signal& changed);

// For a rule that renders in parts. It watches whatever they have read.
std::unique_ptr<RuleRunner> rendering_runner(table::Origin origin, plan::Planner& planner, const HubFacts& hub,
                                             SourceCaches& source_caches, Targets& targets, Signal& changed,
                                             RenderingCallbacks callbacks);

}  // namespace hubtether::engine
