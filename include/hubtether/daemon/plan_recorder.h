// Keeps the stored state in step with what the planner must remember: holds, evidence, kinds, places and Jobs.
#pragma once

#include "hubtether/daemon/state_keeper.h"
#include "hubtether/engine/engine.h"

namespace hubtether::daemon {

class PlanRecorder {
 public:
  // Called with the stored list of holds, and again when more than its timers change. `id` is empty if it is.
  using Listed = std::function<void(const std::string& id, const state::HoldListing&)>;

  // Both must outlive it.
  PlanRecorder(engine::Engine& engine, StateKeeper& keeper, Listed listed);

  // Call after each planning, before any write that it led to.
  void planned();
  // Has the list of holds stored again, if it has changed by more than its timers. It may pass over every object.
  void check_listing(bool has_leftovers);
  // Adds the planner's part to a state that is about to be stored.
  void fill(state::State& state);

 private:
  state::HoldListing listing();
  void tell(const state::HoldListing& listing) const;

  engine::Engine& engine_;
  plan::Planner& planner_;
  StateKeeper& keeper_;
  const Listed listed_;
  state::HoldListing loaded_;  // stands in for what this process has yet to see
  Digest stored_listing_;      // none if it was empty
  bool has_leftovers_ = false;
};

}  // namespace hubtether::daemon
