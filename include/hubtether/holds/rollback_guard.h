// Keeps a switch from taking the worker back to older content: which objects are held, and until when. Pure.
//
// A switch leaves the worker with objects that the new hub may never have had. They are `inherited` until they have
// that hub's content. Only such an object is ever held, and only for content that the hub had before its promotion.
#pragma once

#include <set>

#include "hubtether/holds/evidence.h"
#include "hubtether/holds/job_runs.h"

namespace hubtether::holds {

// What must survive a restart.
struct GuardMemory {
  std::optional<WriteStamp> promoted = WriteStamp();  // on the followed hub; nothing while that is being found out
  // By key_id(). Nothing stands for every object: from a switch until all have been compared, or if there are too many.
  std::optional<std::set<ObjectId>> inherited = std::set<ObjectId>();
  Ledger ledger;
  Traces traces;
};

class RollbackGuard {
 public:
  struct Finding {
    ObjectId id = 0;
    const Hold* hold = nullptr;  // null if the guard has nothing to say of the object
    bool by_companion = false;   // it is not older itself
  };

  // A `hold` of zero turns it off. `view` shows `objects`; both must outlive it.
  RollbackGuard(Duration hold, std::size_t hubs, GuardMemory memory, const table::View& view, const JobRuns& runs,
                table::ObjectTable& objects);

  // Call after the table has begun to follow another hub.
  void switched(std::optional<std::size_t> from, std::optional<WriteStamp> promoted, bool ends_pin, MonoTime now);
  void date_switch(WriteStamp promoted);
  void inherit(Entry& entry);  // a write on behalf of an earlier hub has just ended

  // Call for every object that has changed, before any of them is reconciled. True if a review is called for.
  bool note(Entry& entry, MonoTime now);
  // Runs the timers, and ends the holds that have lost their reason. It passes over all objects. Returns when to do so
  // again.
  std::optional<MonoTime> review(bool following, const std::function<bool(const Entry&)>& is_pending, MonoTime now);
  void stop_timers(MonoTime now) { holds_.stop_timers(now); }

  Finding find(const Entry& entry) const;
  void disown(const Entry& entry, ObjectId hold);
  void disowned(const Entry& entry, const std::string& uid);   // that has been carried out
  bool would_hold(const Entry& entry, std::size_t hub) const;  // at a switch to that hub
  apply::Lineage lineage_for(const Entry& entry) const;

  Holds& holds() { return holds_; }
  const Holds& holds() const { return holds_; }
  Duration hold() const { return hold_; }
  bool is_idle() const { return holds_.empty() && inherited_ && inherited_->empty(); }
  bool is_dated() const { return promoted_.has_value(); }
  GuardMemory memory() const { return {promoted_, inherited_, holds_.ledger(), evidence_.traces()}; }
  void storing() { evidence_.storing(); }  // memory() is on its way to the store
  Holds::Changes take_changes();

 private:
  bool is_inherited(const Entry& entry) const;
  bool is_after_promotion(const WriteStamp& stamp) const { return promoted_ && stamp.is_after(*promoted_); }
  bool is_after_promotion(const table::Dating& dating) const {
    return dating.is_undated || is_after_promotion(dating.edited);
  }
  bool is_rollback(const Entry& entry) const;
  bool is_to_be_disowned(const Entry& entry) const;
  void note_edit(Entry& entry, bool is_held);
  void list_inherited();

  Duration hold_;
  const table::View& view_;
  const JobRuns& runs_;
  table::ObjectTable& objects_;
  Evidence evidence_;
  Holds holds_;
  std::set<ObjectId> in_force_;  // the holds for which some object is older; a stored one may have none
  std::optional<WriteStamp> promoted_;
  std::optional<std::set<ObjectId>> inherited_;
  std::vector<WriteStamp> left_at_;  // by hub: its latest write that was seen while it was followed
  MonoTime list_inherited_at_, urgent_store_at_;
  Holds::Changes changes_;
};

}  // namespace hubtether::holds
