// The `rollback` invariant: a hub takes an object back, to older content or to its absence, only after it has caught up
// on that object. Whether it has is read from what the hub and the worker truly stored.
#pragma once

#include "judge/older.h"

namespace hubtether::sim {

// The time for which an agent follows one hub. If any of this differs, the hub has started afresh.
struct Term {
  HubId hub = 0;
  std::vector<std::pair<HubId, HubId>> switches;
  std::optional<std::int64_t> switched_at;  // in seconds, as it is stored
  const Version* record = nullptr;          // as last read
};

class LossCheck {
 public:
  LossCheck(World& world, const History& history, const Older& older)
      : world_(world), history_(history), older_(older) {}

  // The agent writes, or has nothing left to store, so it answers for this term.
  void follow(const Term& term);
  void state_lost();
  void restore_shown(HubId hub, Serial restored);
  // Nothing earlier counts towards the followed hub's catching up.
  Serial afresh_at() const { return std::max(since_, restored_.at(term_->hub)); }

  // For a write that is leaving: why it would be a loss, or else nothing. No content means a prune.
  std::optional<std::string> objection(Key key, const std::optional<Content>& next, Duration followed_for) const;
  // The hub has changed the object, so it wanted what the worker now has.
  void written(Key key, Serial left);

 private:
  void start_afresh(Serial since, bool is_switch);
  bool has_caught_up(Key key) const;
  bool caught_up_as_standby(Key key) const;
  bool is_approved(Key key, const std::optional<Content>& next) const;

  World& world_;
  const History& history_;
  const Older& older_;
  std::optional<Term> term_;
  std::optional<Claim> claim_;  // the last by which the followed hub named itself
  Serial since_ = 0, noticed_ = 0;
  bool began_with_switch_ = false;
  ByHub<Serial> restored_{};
  std::map<Key, Serial> written_;  // when the last write that changed it left
};

}  // namespace hubtether::sim
