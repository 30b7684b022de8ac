// An orphan is an object of the agent's that no source on the followed hub wants. This is its life, from being found to
// being deleted or disowned. The pruner moves it along, and any doubt sends it back to the start.
//
//   found -> blocked, held, in_use, waiting or pausing -> due -> proven -> (the write)
#pragma once

#include <optional>
#include <string>

#include "hubtether/apply/ownership.h"

namespace hubtether::table {

class Orphan {
 public:
  enum class Cause {
    missing,         // its source is not there, and no watch saw it go
    deleted,         // the followed hub showed its source go
    bundle_deleted,  // the same, of a whole bundle. It is held as a missing one is: the bundle may be made again
    replayed,  // the same, but only after an outage. It is held as a missing one is: the record may have been away
    disowned,  // it is to stay, without the agent's marks
  };
  enum class Stage {
    found,    // not judged yet
    blocked,  // the agent is not following, or cannot see all the sources that might want it
    held,     // by a timer, or until it is approved
    in_use,   // until the rest of its bundle is in place, or it is approved
    waiting,  // for another object of its source to go first
    pausing,  // until deletions on the hub have paused, or a delete that failed may be tried again
    due,      // it waits for proof that no source wants it
    proven,   // it may go, behind the fence
  };

  // A proof grows stale while the write waits, as a watch may have died since.
  static constexpr Duration proof_lasts = 10s;

  explicit Orphan(Cause cause) : cause_(cause) {}

  Cause cause() const { return cause_; }
  bool was_seen_to_go() const { return cause_ == Cause::deleted || cause_ == Cause::bundle_deleted; }
  Stage stage() const { return stage_; }
  Sequence since() const { return since_; }  // due: what a proof must follow; proven: what the fence must follow
  MonoTime proof_expires() const { return proof_expires_; }

  void wait(Stage stage) { stage_ = stage; }  // one that comes before `due`
  void fall_due(Sequence now) {
    stage_ = Stage::due;
    since_ = now;
  }
  void prove(Sequence now, MonoTime time) {
    stage_ = Stage::proven;
    since_ = now;
    proof_expires_ = time + proof_lasts;
  }

  // The entry that left last.
  struct Source {
    std::size_t rule = 0;
    std::optional<apply::SourceId> id;  // nothing until the pruner has worked it out, if none was seen
    std::size_t uid = 0;                // a hash
  };
  Source source;

  bool owns_claims = false;               // as found just before it would have been deleted
  bool approved_as_cascading = false;     // so it may take them along
  std::string waits_for;                  // in_use and waiting: in words
  std::optional<MonoTime> rollout_since;  // when only a rollout was left to wait for

  void confirm_deletion() { cause_ = Cause::deleted; }
  // What a hub showed no longer counts. Keeping an object is safe on any evidence, so `disowned` stays.
  void forget_deletion() {
    if (was_seen_to_go()) cause_ = Cause::missing;
    stage_ = Stage::found;
  }

 private:
  Cause cause_;
  Stage stage_ = Stage::found;
  Sequence since_ = 0;
  MonoTime proof_expires_;
};

}  // namespace hubtether::table
