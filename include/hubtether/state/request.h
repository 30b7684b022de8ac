// One-shot requests are ConfigMaps in the agent's namespace. The commands write them, and the agent answers in an
// annotation.
#pragma once

#include <string>

#include "hubtether/core/result.h"
#include "hubtether/core/time.h"

namespace hubtether::state {

inline constexpr const char* request_label = "hubtether.io/request";
inline constexpr const char* request_status = "hubtether.io/status";
// The agent deletes only a request with this annotation. Any other may live in Git, and would come back and run again.
inline constexpr const char* request_by_command = "hubtether.io/made-by-command";

// Of a pin or a pause. An hour, if `text` is empty.
inline Result<Duration> request_duration(const std::string& text) {
  constexpr Duration longest = 24h * 7;
  const auto duration = text.empty() ? 1h : parse_duration(text);
  if (duration && *duration > 0s && *duration <= longest) return *duration;
  return fail("must be a duration such as 30m, of at most " + format_duration(longest));
}

}  // namespace hubtether::state
