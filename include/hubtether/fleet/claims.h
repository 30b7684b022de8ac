// Which claim the fleet commands write, and what a promotion means for each worker. Pure.
#pragma once

#include "hubtether/fleet/verdicts.h"

namespace hubtether::fleet {

struct Followed {
  std::size_t hub = 0;
  std::optional<WallTime> since;  // the date of its claim, if it has one
  auto operator<=>(const Followed&) const = default;
};

// The hub that it last reported as elected, unless its records have a claim that it has yet to see.
std::optional<Followed> followed_by(const Member& member, const election::Settings& settings);

// What most of the fleet follows, apart from `newcomer`. While the fleet is split evenly, as when a canary has moved,
// the older claim stands.
std::optional<Followed> followed_by_most(const Roster& roster, const std::string& newcomer,
                                         const election::Settings& settings);

// Whether its record matches the command's selector. A standby's labels may lag, so the followed hub's count. Without
// that hub, every record that was read must match.
bool is_selected(const Member& member, const election::Settings& settings);

// The claim that moves one worker to `hub`. It outbids only that worker's own claims, as a worker can forge those and
// must not set the date for the others. A worker that has already moved keeps its claim.
election::Claim promotion_claim(const Member& member, const election::Settings& settings, std::size_t hub,
                                WallTime now);

struct Move {
  std::string worker, from;
  std::string obstacle;  // why it would be left behind, or was
  std::string lag;       // how the hub is behind, while the worker has an Active to stay with
  std::string remark;
  std::optional<hub::WorkerReport::Forecast> forecast;
  bool was_there = false;

  election::Claim claim;
  bool claimed = false;  // on the promoted hub
  std::optional<Duration> followed_after;
  std::size_t held = 0;  // once it has followed
};

Move plan_move(const std::string& worker, const Member& member, const FleetFile& file, std::size_t target);

// Whether a promotion writes its claim on the record that the worker has on `hub`.
bool takes_claim(const Member& member, const FleetFile& file, std::size_t hub);

}  // namespace hubtether::fleet
