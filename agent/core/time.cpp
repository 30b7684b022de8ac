#include "hubtether/core/time.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

namespace hubtether {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t longest_seconds = 200LL * 365 * 86400;  // sums of two still fit a Duration's 292 years

std::optional<WallTime> parse_as(const char* format, const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(format, text, &time, nullptr)) return std::nullopt;
  const std::int64_t seconds = absl::ToUnixSeconds(time);
  return WallTime{seconds, static_cast<std::int32_t>(absl::ToInt64Nanoseconds(time - absl::FromUnixSeconds(seconds)))};
}

bool matches(const std::string& text, const char* pattern) { return fnmatch(pattern, text.c_str(), 0) == 0; }

}  // namespace

WallTime WallTime::operator+(Duration duration) const {
  const Duration total = duration + Duration(nanos);
  const auto whole = chrono::floor<chrono::seconds>(total);
  return {seconds + whole.count(), static_cast<std::int32_t>((total - whole).count())};
}

Duration WallTime::operator-(const WallTime& earlier) const {
  return chrono::seconds(std::clamp(seconds - earlier.seconds, -longest_seconds, longest_seconds)) +
         Duration(nanos - earlier.nanos);
}

// Abseil also takes short fields, any year and "infinite-future". Such a claim must count as malformed, not as newest.
std::optional<WallTime> parse_time(std::string_view rfc3339) {
  const std::string text(rfc3339);
  const bool has_zone = matches(text, "*[Zz]") || matches(text, "*[-+]??:??");
  if (!has_zone || !matches(text, "[0-9]??[0-9]-?[0-9]-?[0-9][Tt]??:??:[0-5][0-9]*")) return std::nullopt;
  return parse_as(absl::RFC3339_full, text);
}

std::optional<WallTime> parse_http_date(const std::string& text) {
  return text.ends_with("GMT") ? parse_as("%a, %d %b %E4Y %H:%M:%S GMT", text) : std::nullopt;
}

std::string format_time(WallTime when, int fraction_digits) {
  return absl::FormatTime(fmt::format("%E4Y-%m-%dT%H:%M:%E{}SZ", fraction_digits),
                          absl::FromUnixSeconds(when.seconds) + absl::Nanoseconds(when.nanos), absl::UTCTimeZone());
}

std::optional<Duration> parse_duration(std::string_view text) {
  absl::Duration duration;
  const std::string ascii = absl::StrReplaceAll(std::string(text), {{"µs", "us"}, {"μs", "us"}});
  if (!absl::ParseDuration(ascii, &duration)) return std::nullopt;
  if (duration < absl::ZeroDuration() || duration > absl::Seconds(longest_seconds / 2)) return std::nullopt;
  return absl::ToChronoNanoseconds(duration);
}

std::string format_duration(Duration duration) {
  const Duration step = duration < 1s ? 1ms : duration < 1min ? 100ms : 1s;
  const absl::Duration rounded = absl::Floor(absl::FromChrono(duration + step / 2), absl::FromChrono(step));
  return rounded == absl::ZeroDuration() ? "0s" : absl::FormatDuration(rounded);
}

Duration backoff(int failures, Duration first, Duration most) {
  return std::min(most, first * (1 << std::clamp(failures, 0, 20)));
}

}  // namespace hubtether
