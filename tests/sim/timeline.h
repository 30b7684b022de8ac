// Chance and time for one run. Nothing else in the simulator reads a clock or draws a number, so a seed replays.
#pragma once

#include <algorithm>
#include <functional>
#include <iomanip>
#include <ostream>
#include <sstream>
#include <utility>
#include <vector>

#include "hubtether/core/time.h"

namespace hubtether::sim {

// SplitMix64. The distributions of <random> differ between standard libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30U) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27U) * 0x94d049bb133111eb;
    return bits ^ bits >> 31U;
  }
  std::uint64_t below(std::uint64_t bound) { return next() % bound; }
  bool one_in(std::uint64_t odds) { return below(odds) == 0; }
  Duration between(Duration least, Duration most) { return least + Duration(below((most - least).count() + 1)); }

  // Races need milliseconds and timeouts need seconds, so the scale is drawn first.
  Duration up_to(Duration most) { return between(0s, most / (one_in(2) ? 1 : one_in(2) ? 20 : 1000)); }

  template <typename Range>
  auto pick(const Range& choices) {
    return choices[below(std::size(choices))];
  }

 private:
  std::uint64_t state_;
};

// A position in the true order of events, over all machines.
using Serial = std::uint64_t;

template <typename... Parts>
std::string sentence(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

class Timeline {
 public:
  static constexpr MonoTime origin{1h};  // so that a MonoTime that was never set lies in the past

  explicit Timeline(std::ostream* trace) : trace_(trace) {}

  static WallTime wall_time(MonoTime when) { return WallTime{1'800'000'000} + (when - origin); }
  static MonoTime mono_time(WallTime when) { return origin + (when - wall_time(origin)); }
  MonoTime now() const { return now_; }
  Serial serial() { return ++serial_; }

  // Actions for the same moment run in the order in which they were added.
  void at(MonoTime when, std::function<void()> action) {
    events_.push_back({std::max(when, now_), ++scheduled_, std::move(action)});
    std::ranges::push_heap(events_, is_later);
  }
  void after(Duration delay, std::function<void()> action) { at(now_ + delay, std::move(action)); }

  // There must be a next event.
  void step() {
    std::ranges::pop_heap(events_, is_later);
    Entry event = std::move(events_.back());
    events_.pop_back();
    now_ = event.when;
    event.action();
  }

  bool tracing() const { return trace_ != nullptr; }

  template <typename... Parts>
  void say(std::string_view who, const Parts&... parts) const {
    if (!tracing()) return;
    *trace_ << std::fixed << std::setprecision(4) << std::right << std::setw(9) << to_seconds(now_ - origin) << "  "
            << std::left << std::setw(9) << who << sentence(parts...) << '\n';
  }

 private:
  struct Entry {
    MonoTime when;
    std::uint64_t order;
    std::function<void()> action;
  };
  static bool is_later(const Entry& one, const Entry& other) {
    return one.when != other.when ? one.when > other.when : one.order > other.order;
  }

  std::ostream* trace_;
  MonoTime now_ = origin;
  Serial serial_ = 1;
  std::uint64_t scheduled_ = 0;
  std::vector<Entry> events_;
};

}  // namespace hubtether::sim
