// What a promotion means for each worker. Pure.
#pragma once

#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

struct Move {
  std::string worker, from;
  std::string obstacle;  // why it would be left behind, or was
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
