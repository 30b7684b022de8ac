// The part of the judge that outlasts the agents. It checks each write when a server stores it, and the end result.
//
// The invariants are judged from the servers' history, from what crossed each agent's wire (shadow.h) and from the
// status that it shows. Nothing under judge/ includes the agent's logic.
#pragma once

#include "judge/history.h"
#include "judge/holds.h"
#include "judge/promotions.h"
#include "judge/recollection.h"
#include "judge/rollbacks.h"

namespace hubtether::sim {

// A request that changes a synced object.
struct Write {
  HubId hub = 0;  // on whose behalf
  Key key = 0;
  bool pinned = false;
  Serial cause = 0;           // the change that led to it cannot be earlier
  Serial last_known_own = 0;  // the birth of an object that the sender may have disowned without hearing so
  Standing standing;
};

class Judge {
 public:
  explicit Judge(World& world) : world_(world), history_(world), rollbacks_(world, history_) {}

  void check_stored(const Write& write, const Version& stored);

  // How the synced objects differ from what this hub and the worker ask for; empty if they do not.
  std::string difference_from(HubId hub) const;

  World& world() const { return world_; }
  const History& history() const { return history_; }
  Absences& absences() { return absences_; }
  TimeFollowed& time_followed() { return time_followed_; }
  PromotionDates& promotion_dates() { return promotion_dates_; }
  RollbackCheck& rollbacks() { return rollbacks_; }
  Recollections& stored_recollections() { return stored_recollections_; }

 private:
  void check_ownership(const Write& write, const Version& stored) const;
  void count(const Write& write, const Version& stored) const;
  std::string difference(HubId hub, Key key) const;

  World& world_;
  History history_;
  RollbackCheck rollbacks_;
  Absences absences_;
  TimeFollowed time_followed_{};
  PromotionDates promotion_dates_;
  Recollections stored_recollections_{Recollection{}};
};

}  // namespace hubtether::sim
