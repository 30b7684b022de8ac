// What a promotion means for each worker, and how it is shown.
#pragma once

#include "hubtether/hub/report.h"

namespace hubtether::cli {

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

void print_preflight(const std::vector<Move>& moves);
void print_outcome(const std::vector<Move>& moves, const std::string& hub);
Json to_json(const std::vector<Move>& moves);

}  // namespace hubtether::cli
