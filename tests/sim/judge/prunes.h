// The deletion and proof invariants, for one agent since it last read the stored state.
#pragma once

#include "judge/caches.h"
#include "judge/judge.h"

namespace hubtether::sim {

class PruneCheck {
 public:
  PruneCheck(Judge& judge, const Caches& caches);

  // The deletions that this hub has shown so far no longer count as seen: it has stopped speaking for the worker.
  void forget_deletions(HubId hub) { believed_after_.at(hub) = world_.timeline.serial(); }

  void follow(HubId hub);  // the status has begun to show it
  void switched();         // it lists a new switch, which may have been there and back again

  // A DELETE is leaving. Returns the change that caused it, if the agent saw one.
  Serial check(const Write& write, const Call& call);
  void succeeded(const Version& deleted);

 private:
  struct Prune {
    MonoTime at;
    Rule rule;
  };

  const Departure* watched_departure(HubId hub, Key key) const;
  void check_proof(const Write& write, MonoTime due) const;
  void check_pause(const Write& write, const Version& deletion) const;
  void check_mass(HubId hub, Rule rule) const;
  void check_not_all_missing(const Write& write, Rule rule) const;
  std::size_t recently_owned(HubId hub, Key key, Rule rule) const;

  World& world_;
  const History& history_;
  Absences& absences_;
  const Caches& caches_;
  // The agent may count the deletions that a hub shows after the first, and must count those after the second.
  ByHub<Serial> believed_after_{}, followed_since_{};
  std::map<Serial, Prune> leaving_;  // unapproved, by the object's birth
  std::vector<Prune> done_;
};

}  // namespace hubtether::sim
