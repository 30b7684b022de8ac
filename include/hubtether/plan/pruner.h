// The prune table: which of the objects that no source wants may go, and which are held. Pure.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "hubtether/core/time.h"

namespace hubtether::plan {

// Stands for a uid, in a quarter of the space.
using ObjectId = std::uint64_t;
ObjectId object_id(const std::string& uid);

struct Hold {
  enum class Reason {
    missing,   // until it has waited for prune.hold
    mass,      // until approved
    precious,  // until approved
    approved,
    released,  // its marks are to be removed, and the object left
  };
  Reason reason = Reason::missing;
  Duration waited{};
  std::optional<MonoTime> counting_since;  // not stored

  bool holds() const { return reason <= Reason::precious; }
};

// What must survive a restart.
struct Ledger {
  std::string hub;  // that the timers and approvals refer to
  std::map<ObjectId, Hold> holds;
  bool hold_all = false;  // there were too many holds to store, so whatever is found next counts as `mass`
};

struct Orphan {
  ObjectId id = 0;
  bool witnessed = false;  // the followed hub showed its source go
  bool precious = false;   // takes other things with it
  bool due = false;        // the answer
};

class Pruner {
 public:
  struct Settings {
    Duration hold = 10min;
    int max_percent = 50;
  };
  static constexpr Duration pause = 1s;  // after the last deletion, so that a wipe is seen as a whole
  static constexpr Duration window = 1min;
  static constexpr std::size_t always_allowed = 10;

  Pruner(Settings settings, std::size_t rules, Ledger ledger)
      : settings_(settings), rules_(rules), ledger_(std::move(ledger)) {}

  void follow(const std::string& hub);
  void run_timers(bool running, MonoTime now);
  void saw_deletion(std::size_t rule, MonoTime now) { rules_[rule].quiet_at = now + pause; }
  void pruned(std::size_t rule, ObjectId id, MonoTime now);
  void release(ObjectId id) { set(id, Hold::Reason::released); }
  void source_returned(ObjectId id);
  void object_gone(ObjectId id);
  void suspend(ObjectId id);  // nothing is known of its source for now, so its timer stands still

  // Judges the orphans of a rule that owns `owned` objects in all. Returns when to look again.
  std::optional<MonoTime> review(std::size_t rule, std::vector<Orphan>& orphans, std::size_t owned, MonoTime now);

  // After a review that saw every object: `present`, sorted, are all that no source wants.
  void sweep(const std::vector<ObjectId>& present);

  // Lets go of what is held now. Returns how many.
  std::size_t approve();

  const Hold* find(ObjectId id) const;
  std::string explain(const Hold& hold) const;
  const Ledger& ledger() const { return ledger_; }

  // `decisions` moves when the ledger must be stored before the next write; `progress` when it may be stored later.
  struct Changes {
    bool decided, progressed;
  };
  Changes take_changes() { return {std::exchange(decisions_, 0) > 0, std::exchange(progress_, 0) > 0}; }
  std::optional<MonoTime> last_hold_at() const { return last_hold_at_; }

 private:
  struct RuleState {
    MonoTime quiet_at;
    std::deque<MonoTime> recent;  // unapproved prunes within the window
  };

  void set(ObjectId id, Hold::Reason reason);
  bool is_cleared(ObjectId id) const;
  bool is_mass(const RuleState& rule, const std::vector<Orphan>& orphans, std::size_t owned) const;
  Duration count_down(Hold& hold, MonoTime now);

  Settings settings_;
  std::vector<RuleState> rules_;
  Ledger ledger_;
  bool timers_run_ = false;
  std::optional<MonoTime> last_hold_at_;
  std::uint64_t decisions_ = 0, progress_ = 0;
};

}  // namespace hubtether::plan
