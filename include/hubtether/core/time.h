#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hubtether {

using namespace std::chrono_literals;
using Duration = std::chrono::nanoseconds;

// Time that never jumps. Only the runtime reads a clock; pure code is told the time.
struct MonoClock {
  using duration = Duration;
};
using MonoTime = std::chrono::time_point<MonoClock>;

// A counter that orders this process's events. Unlike a MonoTime, it is never equal for two of them.
using Sequence = std::uint64_t;

// Calendar time, over the whole range and precision of RFC 3339.
struct WallTime {
  std::int64_t seconds = 0;  // since 1970
  std::int32_t nanos = 0;

  WallTime operator+(Duration duration) const;
  Duration operator-(const WallTime& earlier) const;  // saturates at 200 years
  auto operator<=>(const WallTime&) const = default;
};

std::optional<WallTime> parse_time(std::string_view rfc3339);
std::optional<WallTime> parse_http_date(const std::string& text);
std::string format_time(WallTime when, int fraction_digits = 0);

// Go's syntax, from 0 to 100 years: 300ms, 1.5h, 1m30s.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);  // rounded, for people

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// `first`, doubled for each earlier failure, up to `most`.
Duration backoff(int failures, Duration first, Duration most);

}  // namespace hubtether
