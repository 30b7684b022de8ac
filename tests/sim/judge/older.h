// Which contents are older, by the four clauses of the rule in docs/guarantees.md.
//
// An agent cannot know all that the hubs did, so there are two answers. A content is *surely* older once an agent has
// been told all that the rule needs, and has not lost it since. It *may be* older if that is so in truth, or if nothing
// that the agents were told rules it out. Losses are judged by the first, and wrong holds by the second.
#pragma once

#include <set>

#include "judge/history.h"

namespace hubtether::sim {

// What the worker has of one object, from one write of an agent's until the next.
struct Stint {
  Serial since = 0;
  std::optional<Content> content;
  bool had_before = false;  // it was surely older when it was written
};

// Where an agent can be expected to keep what it was told. The first goes with a restart, the second with the state.
enum class Kept { in_memory, in_state, with_object };

class Older {
 public:
  Older(World& world, const History& history);

  // Oldest first, from the one that was in force then. There is at least one.
  std::span<const Stint> stints(Key key, Serial from = 0) const;
  const std::optional<Content>& on_worker(Key key) const { return stints(key).back().content; }
  // False from when someone else deletes or replaces the object, or the agent disowns it, until an agent writes it.
  bool is_intact(Key key) const { return objects_.at(key).intact; }

  bool is_surely_older(Key key, const Content& content, Serial when) const;
  bool may_be_older(Key key, const Content& content) const;

  // Evidence that the Lease holder has just been given.
  void add(Key key, const Content& content, Kept kept);
  // What a write of `next` that leaves now must carry: all in memory that came before `next`.
  std::vector<Content> due_with(Key key, const std::optional<Content>& next) const;
  // A write was stored. `replaced` becomes surely older.
  void written(Key key, const std::optional<Content>& next, const std::vector<Content>& replaced);
  void disowned(Key key) { lose(key); }
  void forget(Kept kept);
  void forget_heard_since(MonoTime when);

  // Room for doubt.
  void doubt(Key key, const Content& content) { objects_.at(key).doubtful.insert(content); }
  // Of all that the hub has, until `trust` is called.
  void distrust(HubId hub, Key key) { objects_.at(key).distrusted.at(hub) = true; }
  void trust(HubId hub, Key key);
  void spread_distrust();  // the state names no hub, so after a restart it may be any

 private:
  struct Evidence {
    Content content;
    Kept kept;
    Serial since;
    MonoTime heard_at;
    bool exact = false;  // the worker has since had it with other labels, and what a switch replaces is not older
  };
  struct Object {
    std::vector<Stint> stints{Stint{}};
    bool intact = true;
    std::vector<Evidence> evidence;  // oldest first
    std::set<Content> doubtful;
    ByHub<bool> distrusted{};
  };

  void lose(Key key);

  World& world_;
  const History& history_;
  std::vector<Object> objects_;  // by Key
};

}  // namespace hubtether::sim
