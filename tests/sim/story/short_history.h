// Every short history of one object, with every lag of the standby and a restart at every point.
#pragma once

#include "host/fleet.h"

namespace hubtether::sim {

struct ShortStep {
  HubId hub = 0;
  std::optional<int> version;  // that the hub gets; without one, it is promoted
  int expected = 0;            // on the worker afterwards
  bool must_last = false;      // the next step waits until the agent is at rest, and has stored all that it knows
};

struct ShortHistory {
  static constexpr int absent = 0;

  // All with this many changes at most, the shorter ones first.
  static std::vector<ShortHistory> all(std::size_t max_changes);

  Setup setup() const;
  std::vector<ShortStep> steps() const;

  Rule rule = Rule::red;
  std::vector<int> versions;           // that the Active has in turn; the first is no change
  std::size_t copied = 0;              // how many of them the standby gets before its promotion
  std::optional<std::size_t> restart;  // the step during which no agent runs
};

// The Active changes, the standby copies some of that and is promoted, it replays the rest, and someone reverts the
// last change there. After each step the worker must come to rest with the content that the step names.
class ShortStory {
 public:
  // Puts the first event on the timeline.
  ShortStory(const ShortHistory& history, World& world, Fleet& fleet, const Judge& judge);

  bool is_over() const { return next_ > steps_.size(); }

 private:
  void take_step();
  void await_worker(MonoTime from);
  bool is_ready_for_next_step(MonoTime from) const;
  void put(HubId hub, int version);
  int on_worker() const;

  const ShortHistory& history_;
  World& world_;
  Fleet& fleet_;
  const Judge& judge_;
  const std::vector<ShortStep> steps_;
  std::size_t next_ = 0;
};

}  // namespace hubtether::sim
