// The `wrong-hold` invariant: once all is quiet, no object is held whose hub has caught up on it, or has content for it
// that is not older. A hub counts as caught up here only if an agent has had every chance to see that.
#pragma once

#include "judge/older.h"

namespace hubtether::sim {

class WrongHoldCheck {
 public:
  WrongHoldCheck(World& world, const History& history, Older& older)
      : world_(world), history_(history), older_(older), objects_(world.setup.downward) {}

  // The agent has known the worker and this hub as they are for a while, and has stored all that it knows.
  void followed_at_rest(HubId hub, const std::set<Key>& held);
  void standby_at_rest(HubId hub, HubId followed);
  MonoTime checked_at() const { return checked_at_; }
  const std::optional<Serial>& current_since() const { return current_since_; }

  // The agent may take these for a fresh start.
  void switched(std::optional<HubId> to);  // without a hub, if it was one of several switches
  void doubt_followed();
  void doubt_standby(HubId hub);
  void restarted();

  // What a write of `next` for this hub makes older, of the worker's content.
  enum class Replacement { by_switch, unclear, by_edit };
  Replacement writing(HubId hub, Key key, const std::optional<Content>& next);
  void written(Key key, const Content& next, Serial left);
  bool has_caught_up_as_followed(Key key) const { return objects_.at(key).level; }

 private:
  struct Object {
    bool level = false;      // the followed hub has wanted what the worker had
    bool caught_up = false;  // and the agent must still know, or know that it did so as a standby
    bool stored = false;     // even after a restart
    bool was_held = false;
    ByHub<bool> level_standbys{};
  };

  bool wants_what_worker_has(HubId hub, Key key) const;
  void check(HubId hub, Key key) const;

  World& world_;
  const History& history_;
  Older& older_;
  std::vector<Object> objects_;          // by Key
  std::optional<Serial> current_since_;  // when the agent's copy of the followed hub was first at rest
  ByHub<std::optional<Serial>> standby_rested_;
  MonoTime checked_at_;
};

}  // namespace hubtether::sim
