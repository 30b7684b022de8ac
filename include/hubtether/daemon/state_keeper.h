// Holds the state in memory and stores it. Sync writes are blocked until each decision has been stored.
#pragma once

#include "hubtether/plan/gate.h"
#include "hubtether/state/store.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class StateKeeper {
 public:
  struct Callbacks {
    std::function<void(state::State&)> fill;  // adds what the planner keeps to a copy that is to be stored
    std::function<void()> attempted;          // after each attempt to store
  };

  StateKeeper(kube::Client& worker, std::string ns, plan::Gate& gate, Callbacks callbacks, Scope& parent);

  // Tries once. After a success, changes to the state are stored in the background.
  Task<Result<>> load(Stop stop);
  state::State& state() { return state_; }

  void store_before_writing();
  // For a change whose loss would do no harm, such as the progress of a hold's timer. At most one write a second.
  void store_soon();
  // One last, short attempt, once the tasks of `parent` have ended.
  Task<> flush();

  bool stored() const { return stored_revision_ >= required_revision_; }
  bool overwritten() const { return overwritten_; }    // by someone else; nothing more is stored
  const std::string& error() const { return error_; }  // why storing keeps failing

 private:
  Task<Result<>> save(Duration timeout, Stop stop);
  Task<> keep_stored();

  state::StateStore store_;
  plan::Gate& gate_;
  Callbacks callbacks_;
  Scope scope_;
  state::State state_;
  std::uint64_t revision_ = 0, required_revision_ = 0, stored_revision_ = 0;
  MonoTime unstored_since_;
  bool overwritten_ = false;
  std::string error_;
  Signal changed_;
};

}  // namespace hubtether::daemon
