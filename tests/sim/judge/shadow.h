// The part of the judge that follows one process: it hears whatever the agent hears, and checks whatever it sends.
#pragma once

#include "judge/applies.h"
#include "judge/election.h"
#include "judge/prunes.h"
#include "judge/quiescence.h"
#include "judge/rest.h"
#include "judge/sightings.h"
#include "judge/witness.h"

namespace hubtether::sim {

class Shadow {
 public:
  using OnStored = std::function<void(const Version&)>;

  Shadow(Judge& judge, Writer writer, std::function<ShownStatus()> read_status);

  // The life of a request. Only `issued` and `ended` are sure to be called.
  void issued(const Exchange& exchange);
  OnStored sending(Exchange& exchange);  // returns the check for the moment when a server stores it
  void answered(Exchange& exchange, const Answer& answer);
  void notified(const Exchange& exchange, const Version& change);
  void ended(const Exchange& exchange, bool called_off);

  // The life of the process.
  void status_changed() { status_is_stale_ = true; }
  void reloading();
  void pausing(MonoTime until) { quiescence_.pausing(until); }
  void stopping() { quiescence_.stopping(); }
  void idle();

 private:
  const ShownStatus& status();
  const ShownStatus& present_status();
  bool leads() const { return world_.lease_holder() == writer_; }
  void state_loaded(bool was_there);
  void tell_witness(const Exchange& exchange, const Answer& answer);
  void note_record(HubId hub, const Version& record);
  std::optional<HubId> check_phase(const Exchange& exchange);
  void check_change(Write& write, const Exchange& exchange);
  void check_shipment(Write& write, const Call& call);
  void settle();
  void check_holds();
  void check_blindness_is_shown(HubId active);

  Judge& judge_;
  World& world_;
  const Writer writer_;
  const std::function<ShownStatus()> read_status_;
  ShownStatus status_;
  MonoTime active_since_;
  bool status_is_stale_ = true, status_is_checked_ = false;

  Quiescence quiescence_;
  Rest rest_;
  MonoTime holds_checked_at_;
  Caches caches_;
  HoldTimers hold_timers_;
  ByHub<Serial> records_born_{};

  // These exist once the state has been loaded.
  std::optional<ElectionCheck> election_;
  std::optional<ApplyCheck> applies_;
  std::optional<PruneCheck> prunes_;
  std::optional<Witness> witness_;
  std::optional<Sightings> sightings_;  // if there are applications
  bool has_led_since_load_ = false;
};

}  // namespace hubtether::sim
