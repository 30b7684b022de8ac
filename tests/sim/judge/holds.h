// The most that the agents can have counted towards prune.hold and rollback.hold, and what the operator may have
// approved.
#pragma once

#include "judge/caches.h"

namespace hubtether::sim {

// Of one object's source on one hub.
struct Absence {
  Duration waited{};
  std::optional<MonoTime> hold_ended, approved;
};

// Like the stored state, they outlast the agents.
using Absences = std::map<std::pair<HubId, Key>, Absence>;
using TimeFollowed = ByHub<Duration>;  // by hub, since the switch to it

// Keeps the absences up to date with what one agent hears.
class HoldTimers {
 public:
  HoldTimers(World& world, Absences& absences, TimeFollowed& followed, const Caches& caches)
      : world_(world), absences_(absences), followed_(followed), caches_(caches) {}

  // From now on the timers of this hub run or stand still. Those of prunes never run while a watch on the sources is
  // not open.
  void run(HubId hub, bool running);
  void count_until_now();

  // A page of the requests, or one event.
  void hear_requests(const std::vector<const Version*>& requests);

  // The agent has stored that it follows this hub, and which of its sources are there.
  void commit(HubId active);

 private:
  void note_approvals();

  World& world_;
  Absences& absences_;
  TimeFollowed& followed_;
  const Caches& caches_;
  ByHub<bool> following_{}, downward_run_{}, upward_run_{};  // by hub
  MonoTime counted_until_;
  std::map<Serial, std::vector<Hold>> unanswered_;  // by the birth of the request
};

}  // namespace hubtether::sim
