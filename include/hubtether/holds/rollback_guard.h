// A hub may take an object back only after it has caught up on that object. Until then older content is held, and so
// is the object's absence. docs/guarantees.md has the whole rule. No clock decides anything here. Pure.
#pragma once

#include <set>

#include "hubtether/holds/evidence.h"
#include "hubtether/holds/job_runs.h"
#include "hubtether/holds/revisions.h"

namespace hubtether::holds {

// What must survive a restart.
struct GuardMemory {
  // The objects on which the followed hub has not caught up, by key_id(). Nothing stands for all of them.
  std::optional<std::set<ObjectId>> behind;
  Tombstones tombstones;
  std::set<ObjectId> differing;  // the contents that a switch has yet to replace, each with its object
  std::vector<InstalledApp> apps;
  // The contents that their application's revision has yet to replace, each with its object, and their own revisions.
  std::map<ObjectId, Revision> outdated;
};

class RollbackGuard {
 public:
  // `view` shows `objects`. All must outlive it.
  RollbackGuard(std::size_t hubs, GuardMemory memory, const table::View& view, const JobRuns& runs,
                table::ObjectTable& objects, Holds& holds);

  // Every hub starts afresh. For a switch, call it once the table follows the new hub.
  enum class Occasion { switched, same_hub };
  void start_afresh(Occasion occasion);
  void restored(std::size_t hub);  // from a backup
  void set_activity(Activity activity);

  // Call before a batch of objects, whenever a cache has changed. True if a review is called for.
  bool note_revisions();
  // Call for every object that has changed, before any of them is reconciled. True if a review is called for.
  bool note(Entry& entry, bool is_being_written, MonoTime now);
  // A write of that content, or a prune if it is none, has reached the worker, or may have.
  void wrote(Entry& entry, const Content& content, bool for_followed_hub);
  void disowned(Entry& entry);
  // Has the objects looked at again that wait for a proof or for the agent to follow.
  void look_again();
  // Runs the timers, and adds the holds that are in force to `ids`. It passes over all objects. Returns when to do so
  // again.
  std::optional<MonoTime> review(std::vector<ObjectId>& ids, MonoTime now);

  bool is_behind(const Entry& entry) const;                    // the followed hub has not caught up on it
  bool would_hold(const Entry& entry, std::size_t hub) const;  // that hub's content, now or after a switch to it
  std::set<ObjectId> remembered_behind() const;  // of those with a tombstone that says what the worker has
  // No hub wants it, and a followed one had moved on from its content. So its source was most likely deleted there.
  bool was_withdrawn(const Entry& entry) const {
    return entry.second.desired.empty() && evidence_.has_had_before(entry);
  }
  Revisions::Rank rank(const Entry& entry, std::size_t hub) const;
  const Revisions& revisions() const { return revisions_; }
  Lineage lineage_for(const Entry& entry) const;
  bool needs(const Entry& entry) const;  // even if it is neither wanted nor there
  Sequence proof_wanted(std::size_t rule) const;

  bool is_idle() const { return behind_ && behind_->empty() && revisions_.is_idle(); }
  GuardMemory memory() const;
  Holds::Changes take_changes();

 private:
  bool is_off() const { return holds_.timers().rollback == 0s; }
  bool has_any_proof() const;  // since the hubs last started afresh
  bool is_watched_over(const Entry& entry) const;
  bool is_held_back(const Entry& entry) const;
  bool is_current(const Entry& entry, Sequence since) const;
  bool prove(const Entry& entry, Sequence since);
  bool is_comparable(const Entry& entry) const;
  void note_worker(Entry& entry);
  void note_new_content(Entry& entry, const Content& content);
  void note_followed_hub(Entry& entry, const std::vector<table::Departure>& departures);
  void note_standbys(Entry& entry, const std::vector<table::Departure>& departures);
  void note_absence(Entry& entry);
  void write_ahead(Entry& entry);
  bool is_outdated(const Entry& entry) const;
  bool merely_differs(const Entry& entry) const;
  Content replaced_by_hub(const Entry& entry) const;
  void list_behind();
  void settle_revisions();
  void revisions_changed();

  std::size_t hubs_;
  const table::View& view_;
  const JobRuns& runs_;
  table::ObjectTable& objects_;
  Holds& holds_;
  Evidence evidence_;
  Revisions revisions_;
  std::optional<std::set<ObjectId>> behind_;
  std::set<ObjectId> differing_;           // as loaded
  std::map<ObjectId, Revision> outdated_;  // as loaded, until their objects are
  Sequence afresh_at_ = 0;                 // the followed hub's copy must be proven current after this
  bool after_switch_ = false;
  bool was_standby_ = false;  // at its latest fresh start, the followed hub had yet to be compared as such
  Activity activity_ = Activity::stopped;
  std::vector<Sequence> proof_wanted_;  // by rule
  Holds::Changes changes_;
};

// A hold is for one content of one object, so an approval covers nothing that is found later.
ObjectId rollback_hold_id(const DesiredObject& desired);

}  // namespace hubtether::holds
