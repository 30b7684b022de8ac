// The one gate that every write passes. It knows the Lease, the phase and the fence. Pure.
//
// The fence: a change may be written only after a read of the record that started after the change arrived.
// If the hub had frozen or conceded before storing that change, such a read shows it, and the gate is shut by then.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "hubtether/table/sequencer.h"

namespace hubtether::plan {

struct FenceToken {
  std::size_t hub = 0;    // on whose behalf
  Sequence received = 0;  // when the reason to write arrived
};

class Gate {
 public:
  enum class Answer { pass, needs_read, shut };

  explicit Gate(std::size_t hubs) : reads_(hubs) {}

  table::Sequencer& sequencer() { return sequencer_; }
  Sequence next_sequence() { return sequencer_.next(); }

  void set_lease(MonoTime write_until) { lease_until_ = write_until; }
  void set_following(std::optional<std::size_t> hub) { following_ = hub; }  // nothing when Frozen or Searching
  void set_state_stored(bool stored) { stored_ = stored; }

  // Call together with set_following, for the decision that the read led to.
  void record_read(std::size_t hub, Sequence started) { reads_[hub].covers = std::max(reads_[hub].covers, started); }
  // A watch shows that the record has changed, so every earlier read is out of date.
  void record_changed(std::size_t hub) { reads_[hub].changed = next_sequence(); }

  bool holds_lease(MonoTime now) const { return now < lease_until_; }  // enough for the agent's own state and Events
  bool is_open(MonoTime now) const { return holds_lease(now) && stored_ && following_.has_value(); }

  Answer admit(const FenceToken& token, MonoTime now) const {
    if (!is_open(now) || token.hub != following_) return Answer::shut;
    const Reads& reads = reads_[token.hub];
    return reads.covers > std::max(token.received, reads.changed) ? Answer::pass : Answer::needs_read;
  }

  // Whatever arrived from the followed hub before this may be written now.
  Sequence fenced(MonoTime now) const {
    return is_open(now) && reads_[*following_].covers > reads_[*following_].changed ? reads_[*following_].covers : 0;
  }

 private:
  struct Reads {
    Sequence covers = 0, changed = 0;
  };

  table::Sequencer sequencer_;
  MonoTime lease_until_;
  std::optional<std::size_t> following_;
  bool stored_ = false;
  std::vector<Reads> reads_;
};

}  // namespace hubtether::plan
