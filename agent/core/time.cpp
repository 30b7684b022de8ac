#include "hubtether/core/time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

namespace chrono = std::chrono;

constexpr std::int64_t nanos_per_second = 1'000'000'000;
constexpr std::int64_t longest_seconds = 200LL * 365 * 86400;  // sums of two still fit a Duration's 292 years

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view take_digits(std::string_view& text) {
  const auto digits = text.substr(0, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

// In `shape`, 0 stands for a digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](char c, char s) { return s == '0' ? is_digit(c) : c == s; });
}

int number_at(std::string_view text, std::size_t from, std::size_t length = 2) {
  return static_cast<int>(parse_unsigned(text.substr(from, length)).value_or(0));
}

int billionths(std::string_view fraction) {
  std::string digits(fraction);
  digits.resize(9, '0');
  return number_at(digits, 0, 9);
}

std::optional<int> zone_offset(std::string_view zone) {
  if (zone == "z") return 0;
  if (!has_shape(zone, "+00:00") && !has_shape(zone, "-00:00")) return std::nullopt;
  if (number_at(zone, 1) > 23 || number_at(zone, 4) > 59) return std::nullopt;
  return (zone[0] == '-' ? -1 : 1) * (number_at(zone, 1) * 3600 + number_at(zone, 4) * 60);
}

std::optional<Duration> take_unit(std::string_view& text) {
  static constexpr std::array<std::pair<std::string_view, Duration>, 8> units{
      {{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"μs", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};
  for (const auto& [name, length] : units) {
    if (!text.starts_with(name)) continue;
    text.remove_prefix(name.size());
    return length;
  }
  return std::nullopt;
}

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

std::optional<WallTime> parse_time(std::string_view rfc3339) {
  const std::string text = lowercase(rfc3339);
  constexpr std::string_view shape = "0000-00-00t00:00:00";
  std::string_view rest = text;
  if (!has_shape(rest.substr(0, shape.size()), shape)) return std::nullopt;
  rest.remove_prefix(shape.size());
  std::string_view fraction;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    fraction = take_digits(rest);
    if (fraction.empty()) return std::nullopt;
  }
  const chrono::year_month_day date = chrono::year(number_at(text, 0, 4)) / number_at(text, 5) / number_at(text, 8);
  const std::int64_t hour = number_at(text, 11), minute = number_at(text, 14), second = number_at(text, 17);
  const auto offset = zone_offset(rest);
  if (!offset || !date.ok() || hour > 23 || minute > 59 || second > 59) return std::nullopt;
  const std::int64_t days = chrono::sys_days(date).time_since_epoch().count();
  return WallTime{days * 86400 + hour * 3600 + minute * 60 + second - *offset, billionths(fraction)};
}

std::optional<WallTime> parse_http_date(const std::string& text) {
  std::tm time{};
  if (strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &time) == nullptr) return std::nullopt;
  return WallTime{timegm(&time)};
}

std::string format_time(WallTime when, int fraction_digits) {
  const chrono::sys_seconds time{chrono::seconds(when.seconds)};
  const auto day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  const chrono::hh_mm_ss clock(time - day);
  const std::string fraction =
      fraction_digits > 0 ? fmt::format(".{:09}", when.nanos).substr(0, fraction_digits + 1) : "";
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}{}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), fraction);
}

std::optional<Duration> parse_duration(std::string_view text) {
  if (text == "0") return 0s;
  if (text.empty()) return std::nullopt;
  constexpr Duration longest = chrono::seconds(longest_seconds / 2);
  Duration total{};
  while (!text.empty()) {
    const std::string_view whole = take_digits(text);
    std::string_view fraction;
    if (text.starts_with('.')) {
      text.remove_prefix(1);
      fraction = take_digits(text);
    }
    const auto unit = take_unit(text);
    const auto count = whole.empty() && !fraction.empty() ? 0 : parse_unsigned(whole);
    if (!unit || !count || *count > static_cast<unsigned long long>(longest / *unit)) return std::nullopt;
    total += *unit * static_cast<std::int64_t>(*count);
    total +=
        *unit >= 1s ? *unit / nanos_per_second * billionths(fraction) : *unit * billionths(fraction) / nanos_per_second;
    if (total > longest) return std::nullopt;
  }
  return total;
}

std::string format_duration(Duration duration) {
  if (duration == 0s) return "0s";
  if (duration < 1min && duration % 1s != 0s) {
    return duration < 1s ? fmt::format("{}ms", duration / 1ms) : fmt::format("{:.1f}s", to_seconds(duration));
  }
  const chrono::hh_mm_ss parts(chrono::round<chrono::seconds>(duration));
  std::string text;
  if (parts.hours() > 0h) text += fmt::format("{}h", parts.hours().count());
  if (parts.minutes() > 0min) text += fmt::format("{}m", parts.minutes().count());
  if (parts.seconds() > 0s) text += fmt::format("{}s", parts.seconds().count());
  return text;
}

Duration backoff(int failures, Duration first, Duration most) {
  return std::min(most, first * (1 << std::clamp(failures, 0, 20)));
}

}  // namespace hubtether
