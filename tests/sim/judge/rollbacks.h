// The rollback invariant. It keeps its own list of older contents, from what the agents heard and the worker stored.
#pragma once

#include <set>

#include "judge/history.h"

namespace hubtether::sim {

// What the agent knew when an apply or a prune of a downward object left.
struct Standing {
  std::optional<WallTime> tenure;  // the switch that began it
  std::vector<Content> passed;     // what the followed hub has been seen to replace or delete during it
  Serial heard_since = 0;          // of those
  Serial promoted = 0;             // the hub's promotion is no earlier
  bool hold_is_over = false;
};

class RollbackCheck {
 public:
  RollbackCheck(World& world, const History& history);

  // Some agent has heard of this version of a source.
  void heard(HubId hub, const Version& source);
  // And now knows of no source on either hub, having seen this one lose its last.
  void dropped(HubId hub, Key key) { objects_.at(key).dropped_by.at(hub) = true; }

  void check_stored(HubId hub, const Standing& standing, const Version& stored);
  Serial last_lost(Key key) const { return objects_.at(key).lost_at; }

 private:
  struct Object {
    std::set<Content> older;
    std::optional<Content> content;  // as last written
    HubId written_for = 0;
    std::optional<WallTime> tenure;
    Serial lost_at = 0;  // when it last ceased to be the agent's, other than by a prune
    std::array<bool, 2> dropped_by{};
    std::array<std::map<Content, Serial>, 2> first_heard;  // the earliest version, by hub
  };

  void forget(Key key, Serial when);
  void check(HubId hub, const Standing& standing, Key key, const Content& content) const;

  World& world_;
  const History& history_;
  std::vector<Object> objects_;  // by Key
};

}  // namespace hubtether::sim
