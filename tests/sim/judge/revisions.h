// The judge of applications that are shipped as revisions: the invariants `selection` and `revision`, and what
// `deletion`, `proof`, `rollback`, `wrong-hold` and `convergence` demand of their objects. It outlasts the agents.
//
// A new revision need not cause a write, so the wire does not always show which one the worker has. The judge keeps
// every revision that an agent may take for the worker's. A write is judged by the lowest, and a hold by the highest.
#pragma once

#include <set>

#include "judge/holds.h"
#include "judge/losses.h"
#include "judge/standings.h"
#include "judge/wrong_holds.h"

namespace hubtether::sim {

// An apply or a prune of an application's object, as things stood when it left.
struct Shipment {
  std::optional<Rendered> next;
  Serial cause = 0;      // as in Write
  Serial certain = 0;    // once it is stored, the worker has no revision that was sighted before this
  bool is_edit = false;  // its hub had been level with the worker
};

class RevisionCheck {
 public:
  RevisionCheck(World& world, const LossCheck& losses, const WrongHoldCheck& wrong_holds, const TimeFollowed& followed);

  // What the Lease holder knows of the hub that it follows. The bundles are those of the hub's revision `as_of`.
  void sighted(HubId hub, const Version& record, const std::vector<const Version*>& bundles, Serial as_of);
  void state_lost();

  // For these two, `losses` must know the present term.
  Shipment writing(HubId hub, const Call& call);
  void at_rest(HubId hub, const std::set<Key>& held);

  void written(HubId hub, Key key, const Shipment& shipment);

  // How the objects differ from what stands on this hub; empty if they do not.
  std::string difference_from(HubId hub) const;

 private:
  struct Sighting {
    ServerId server = worker;  // or the hub
    Standing standing;
    bool frozen = false;
    Serial as_of = 0, heard = 0;
  };
  struct Application {
    std::vector<Sighting> sightings;             // oldest first, from the one in force at the last rest
    std::size_t weighed = 0;                     // of those
    std::vector<Sighting> possible{Sighting{}};  // what an agent may take the worker to have
    HubId hub = 0;                               // the term, when they were last weighed
    Serial afresh_at = 0;
    Serial level_at = 0;         // the last rest at which the worker surely had what stood, and nothing was held
    bool goes_by_marks = false;  // from a lost state until then

    int lowest() const;
    int highest() const;
  };
  struct Object {
    std::optional<Rendered> content;  // as an agent last wrote it
    int revision = 0;                 // the highest possible one that asks for just that
    Serial written_at = 0;
    std::set<Rendered> earlier;
    std::optional<Rendered> before_value;  // what a new value has replaced, while no other hub can have caught up
    HubId written_for = 0;
    MonoTime kept_until;  // unless a revision drops it
  };

  void weigh(App app, HubId hub);
  void admit(App app, const Sighting& sighting);
  void admit_marks(App app);
  bool has_caught_up(App app, HubId hub, Serial since, Serial until) const;
  bool is_level(App app) const;
  bool is_released(HubId hub, Key key, const std::optional<Rendered>& next) const;
  bool is_released(App app, const Sighting& sighting) const;

  Serial check_selection(HubId hub, Key key, const Json& manifest) const;
  void check_prune(HubId hub, Key key, const Call& call) const;
  void check_order(HubId hub, Key key, const std::optional<Rendered>& next, int revision) const;
  void check_value(HubId hub, Key key, const Rendered& next, int revision) const;
  void check_hold(HubId hub, Key key) const;

  const Version* live(Key key) const { return world_.store(worker).find(copy_address(worker, key)); }

  World& world_;
  const LossCheck& losses_;
  const WrongHoldCheck& wrong_holds_;
  const TimeFollowed& followed_;
  Standings standings_{world_};
  std::vector<Application> apps_;
  std::map<Key, Object> objects_;
};

}  // namespace hubtether::sim
