// What an operator sees in one instance's status. It is all that the judge takes from the agent itself.
#pragma once

#include <set>

#include "world/objects.h"

namespace hubtether::sim {

struct ShownStatus {
  bool leader = false;  // if not, the rest is empty
  std::optional<HubId> active, pin;
  bool frozen = false, paused = false;
  bool rule_has_error = false;
  std::vector<std::pair<HubId, HubId>> switches;
  std::optional<WallTime> switched_at;  // last
  std::set<Key> held_rollbacks;  // held until the hub catches up: against older content, or against their absence

  // As it is stored.
  std::optional<std::int64_t> switched_second() const {
    return switched_at ? std::optional(switched_at->seconds) : std::nullopt;
  }
  bool pinned() const { return active && active == pin; }
  bool follows(HubId hub) const { return active == hub && !frozen; }
};

}  // namespace hubtether::sim
