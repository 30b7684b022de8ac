// The ledger: every prune and every rollback that is held, with its reason and its timer. It must survive a restart.
// Pure.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hubtether/table/view.h"

namespace hubtether::holds {

using apply::DesiredObject, apply::DesiredPtr, apply::LiveObject;
using rules::Key, rules::Mode, rules::Side;
using table::Entry, table::HubDesired, table::ObjectState, table::Orphan;

// Stands for a uid, in a quarter of the space.
using ObjectId = std::uint64_t;
ObjectId object_id(const std::string& uid);

// What an orphan's hold is known by. A leftover has another id than it had under its rule, so that no approval of that
// rule's prunes deletes it.
ObjectId prune_hold_id(const rules::Rule& rule, const LiveObject& live);

enum class Activity {
  stopped,  // Frozen or Searching
  pinned,   // following, but the timers of holds stand still
  following,
};

struct Hold {
  enum class Reason {
    rollback,   // the hub has older content, and has not caught up
    absent,     // the hub has no source for it, and has not caught up
    missing,    // its source has gone missing on a hub that had it
    mass,       // until approved
    cascading,  // until approved
    together,   // for as long as something of its bundle is held as `cascading`
    approved,
    disowned,  // its marks are to be removed, and the object left, unless a source wants it again
    released,  // the same at an operator's request, whatever wants it
  };
  Reason reason = Reason::missing;
  Duration waited{};
  std::optional<MonoTime> counting_since;          // not stored
  apply::SourceId bundle = apply::unknown_source;  // that the object has left

  bool holds() const { return reason <= Reason::together; }
  bool disowns() const { return reason >= Reason::disowned; }
};

struct Timers {
  Duration prune = 10min;
  std::optional<Duration> rollback;  // nothing for never; zero turns the rollback guard off

  std::optional<Duration> of(Hold::Reason reason) const;  // nothing if no timer ends such a hold
};

// A timer is stored after each step, so a crash loses no more than that.
inline Duration timer_step(Duration hold) { return std::max<Duration>(hold / 10, 1s); }

// The holds as they are stored.
struct Ledger {
  std::string hub;  // that the timers and approvals refer to
  std::map<ObjectId, Hold> holds;
  bool hold_all = false;  // there were too many holds to store, so whatever is found next counts as `mass`
};

class Holds {
 public:
  struct Changes {
    bool decided = false;     // the ledger must be stored before the next write
    bool progressed = false;  // it may be stored later: losing this only makes a hold longer

    void operator|=(const Changes& other) {
      decided |= other.decided;
      progressed |= other.progressed;
    }
  };

  Holds(Ledger ledger, Timers timers);

  const Hold* find(ObjectId id) const;
  bool is_disowned(const std::string& uid) const;
  bool empty() const { return ledger_.holds.empty(); }
  const Ledger& ledger() const { return ledger_; }
  const Timers& timers() const { return timers_; }
  std::optional<MonoTime> last_added_at() const { return last_added_at_; }

  void hold(ObjectId id, Hold::Reason reason, MonoTime now, apply::SourceId bundle = apply::unknown_source);
  void decide(ObjectId id, Hold::Reason decision) { set(id, decision); }
  void lapsed(std::string name) { lapsed_.push_back(std::move(name)); }  // rollback.hold has ended a hold

  // Brings the hold's timer up to now, and starts or stops it. Returns the time until it should be counted again, which
  // is zero once it has run out; nothing if the hold has no timer.
  std::optional<Duration> count(ObjectId id, bool running, MonoTime now);
  void stop_timers(MonoTime now);

  void forget(ObjectId id) { changes_.progressed |= ledger_.holds.erase(id) > 0; }  // the object has gone
  // A source wants the object again.
  void cancel(ObjectId id);
  // After a pass that saw every object. `ids` is sorted.
  void keep_only(const std::vector<ObjectId>& ids);

  // Another hub gets the whole time to catch up, and an approval spoke only of the hub that was followed then.
  void follow(const std::string& hub);

  Changes take_changes() { return std::exchange(changes_, {}); }
  std::vector<std::string> take_lapsed() { return std::exchange(lapsed_, {}); }

 private:
  bool set(ObjectId id, Hold::Reason reason);

  Ledger ledger_;
  Timers timers_;
  std::optional<MonoTime> last_added_at_;
  Changes changes_;
  std::vector<std::string> lapsed_;
};

}  // namespace hubtether::holds
