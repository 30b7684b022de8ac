// How one application stands on one worker, as /status and the worker's reports tell it.
#pragma once

#include "hubtether/core/json.h"

namespace hubtether {

struct AppStatus {
  // Text, as the reader may be of another release.
  static constexpr const char *failed = "failed", *held = "held", *pending = "pending", *unhealthy = "unhealthy",
                              *healthy = "healthy", *deleted = "deleted";

  std::string name, rule;
  std::uint64_t revision = 0;  // the one that the worker has taken; 0 for none
  std::uint64_t wanted = 0;    // the one that stands on the followed hub, which `state` is about
  std::string state, message;
  std::optional<std::uint64_t> healthy_seconds;  // only in a report: for how long, without a break, on this revision

  Json to_json() const;
  static AppStatus from_json(const Json& json);  // someone else wrote it, so every text is cut short
  bool operator==(const AppStatus&) const = default;
};

}  // namespace hubtether
