// The objects whose write is held back, each with its reason and its timer. This is what must survive a restart. Pure.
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

struct Hold {
  enum class Reason {
    rollback,   // until its timer runs out. Only the rollback guard's ledger has these
    missing,    // until its timer runs out
    mass,       // until approved
    cascading,  // until approved
    approved,
    disowned,  // its marks are to be removed, and the object left
  };
  Reason reason = Reason::missing;
  Duration waited{};
  std::optional<MonoTime> counting_since;  // not stored

  bool holds() const { return reason <= Reason::cascading; }
  bool is_timed() const { return reason <= Reason::missing; }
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

  explicit Holds(Ledger ledger) : ledger_(std::move(ledger)) {}

  const Hold* find(ObjectId id) const;
  bool empty() const { return ledger_.holds.empty(); }
  const Ledger& ledger() const { return ledger_; }
  std::optional<MonoTime> last_added_at() const { return last_added_at_; }

  void hold(ObjectId id, Hold::Reason reason, MonoTime now);
  void disown(ObjectId id);
  bool approve(ObjectId id);  // false if it was approved already

  // Brings the hold's timer up to now, and starts or stops it. Each `step` of it is progress. Returns the time waited.
  Duration count(ObjectId id, bool running, Duration step, MonoTime now);
  void stop_timers(MonoTime now);

  void cancel(ObjectId id);  // the reason for the hold has ended
  void forget(ObjectId id);  // the object has gone
  // After a pass that saw every object. `ids` is sorted.
  void keep_only(const std::vector<ObjectId>& ids);

  // Another hub gets the whole time to catch up, and an approval spoke only of the hub that was followed then.
  void follow(const std::string& hub);

  Changes take_changes();

 private:
  bool set(ObjectId id, Hold::Reason reason);

  Ledger ledger_;
  std::optional<MonoTime> last_added_at_;
  Changes changes_;
};

}  // namespace hubtether::holds
