// The election invariant, for one agent while it holds the Lease.
#pragma once

#include "judge/exchange.h"
#include "judge/recollection.h"
#include "judge/shown_status.h"
#include "world/world.h"

namespace hubtether::sim {

class ElectionCheck {
 public:
  // `stored` is what the state on the worker may hold. It outlasts every agent.
  ElectionCheck(World& world, Recollections& stored) : world_(world), stored_(stored) {}

  void state_loaded();
  void reloading();

  // Exchanges about a record.
  void issued(const Exchange& exchange);
  void answered(const Exchange& exchange, const Answer& answer);
  void failed(const Exchange& exchange);
  void watched(HubId hub, const Version& version);

  // The status is the agent's present decision.
  void confirm(const ShownStatus& status);
  // And it has stored all that it knows.
  void commit() { stored_ = possible_; }

  const Reading& reading(HubId hub) const { return readings_.at(hub); }
  const char* reason_not_to_write(HubId hub, bool pinned) const;  // or null

 private:
  void read(HubId hub, bool answered, const std::optional<Record>& record);
  bool has_waited_for_all() const;
  void elect();
  void confirm_pin(HubId hub);
  void confirm_choice(HubId hub);
  void count_refusal(const ShownStatus& status);

  World& world_;
  Recollections& stored_;
  Recollections possible_;
  Readings readings_;
  ByHub<Serial> reading_since_{};
  ByHub<bool> waited_for_{};  // it has answered or timed out
  std::optional<HubId> confirmed_;
  bool refusing_ = false;
};

}  // namespace hubtether::sim
