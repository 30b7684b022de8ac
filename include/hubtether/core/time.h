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

// Monotonic, and it runs on while the machine is suspended, so a Lease cannot outlive a sleep.
struct Clock {
  using duration = Duration;
  static std::chrono::time_point<Clock> now();
};
using Moment = std::chrono::time_point<Clock>;

// A position in the order of this process's events. Two events never share one, as they might a Moment.
using Tick = std::uint64_t;

// Calendar time, over the whole range and precision of RFC 3339.
struct Instant {
  std::int64_t seconds = 0;  // since 1970
  std::int32_t nanos = 0;

  static Instant now();
  Instant operator+(Duration duration) const;
  Duration operator-(const Instant& earlier) const;  // saturates at 200 years
  auto operator<=>(const Instant&) const = default;
};

std::optional<Instant> parse_instant(std::string_view rfc3339);
std::string format_instant(Instant instant, int fraction_digits = 0);

// Go's syntax, without a sign: 300ms, 1.5h, 1m30s.
std::optional<Duration> parse_duration(std::string_view text);
std::string format_duration(Duration duration);

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

// `first`, doubled for each earlier failure, up to `most`.
Duration backoff(int failures, Duration first, Duration most);

// Uniformly random in [least, most].
Duration jitter(Duration least, Duration most);

}  // namespace hubtether
