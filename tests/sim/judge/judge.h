// The part of the judge that outlasts the agents. It checks each write when a server stores it, and the end result.
//
// The invariants are judged from the servers' history, from what crossed each agent's wire (shadow.h) and from the
// status that it shows. Nothing under judge/ includes the agent's logic.
#pragma once

#include "judge/history.h"
#include "judge/holds.h"
#include "judge/losses.h"
#include "judge/recollection.h"
#include "judge/revisions.h"
#include "judge/wrong_holds.h"

namespace hubtether::sim {

// An apply or a prune of a downward object, as things stood when it left.
struct Change {
  std::optional<Content> next;
  Serial left = 0;
  std::optional<std::string> objection;
  std::vector<Content> replaced;  // surely older, once it is stored
};

// What an agent has been shown of the hubs, by which it can tell that one has started afresh.
struct Seen {
  std::vector<std::pair<HubId, HubId>> switches;
  std::optional<std::int64_t> switched_at;
  ByHub<std::optional<Claim>> claims;
  ByHub<Serial> newest_source{}, rested{};
};

// A request that changes a synced object.
struct Write {
  HubId hub = 0;  // on whose behalf
  Key key = 0;
  bool pinned = false;
  Serial cause = 0;           // the change that led to it cannot be earlier
  Serial last_known_own = 0;  // the birth of an object that the sender may have disowned without hearing so
  std::optional<Change> change;
  std::optional<Shipment> shipment;
};

class Judge {
 public:
  explicit Judge(World& world) : world_(world), history_(world) {}

  void check_stored(const Write& write, const Version& stored);

  // How the synced objects differ from what this hub and the worker ask for; empty if they do not.
  std::string difference_from(HubId hub) const;

  MonoTime holds_checked_at() const { return wrong_holds_.checked_at(); }

  World& world() const { return world_; }
  const History& history() const { return history_; }
  Absences& absences() { return absences_; }
  TimeFollowed& time_followed() { return time_followed_; }
  Older& older() { return older_; }
  LossCheck& losses() { return losses_; }
  WrongHoldCheck& wrong_holds() { return wrong_holds_; }
  RevisionCheck& revisions() { return revisions_; }
  Seen& seen_at_rest() { return seen_at_rest_; }
  Recollections& stored_recollections() { return stored_recollections_; }

 private:
  void check_ownership(const Write& write, const Version& stored) const;
  void check_loss(const Write& write, const Version& stored);
  void count(const Write& write, const Version& stored) const;
  std::string difference(HubId hub, Key key) const;

  World& world_;
  History history_;
  Older older_{world_, history_};
  LossCheck losses_{world_, history_, older_};
  WrongHoldCheck wrong_holds_{world_, history_, older_};
  Seen seen_at_rest_;
  Absences absences_;
  TimeFollowed time_followed_{};
  RevisionCheck revisions_{world_, losses_, wrong_holds_, time_followed_};
  Recollections stored_recollections_{Recollection{}};
};

}  // namespace hubtether::sim
