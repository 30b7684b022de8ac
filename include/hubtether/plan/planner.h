// Turns changes of the object table into jobs: it reconciles what has changed, queues what needs a write, and has the
// pruner review the orphans. Pure: time is an argument.
#pragma once

#include "hubtether/plan/reconcile.h"
#include "hubtether/plan/work_queue.h"

namespace hubtether::plan {

class Planner {
 public:
  struct Settings {
    holds::Timers timers;
    int max_percent = 50;
  };
  // What an earlier planner left.
  struct Memory {
    holds::Ledger ledger;
    holds::JobRuns runs = holds::JobRuns();
    holds::GuardMemory guard;
  };

  // `rules` and `gate` must outlive it.
  Planner(const std::vector<rules::Rule>& rules, std::size_t hubs, apply::Owner owner, const Settings& settings,
          Memory memory, Gate& gate);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  // The inputs. Call advance() after changing them.
  table::ObjectTable& objects() { return objects_; }
  table::Caches& caches() { return caches_; }
  void follow(std::size_t hub, const std::string& hub_name, const std::string& record_name, MonoTime now);
  void new_claim(MonoTime now);                  // on the followed hub
  void restored(std::size_t hub, MonoTime now);  // from a backup
  // The followed record's labels or values have changed. The fence's own read may be the first to show that, so what
  // was rendered from the earlier ones is not written.
  void attributes_changed() { attributes_changed_at_ = objects_.next_sequence(); }
  void set_activity(holds::Activity activity, MonoTime now);
  // Each passes over an id that no longer stands for a hold, and returns the objects that it has decided on.
  std::vector<holds::HeldObject> approve(const std::set<ObjectId>& ids, MonoTime now) {
    return decide(ids, Hold::Reason::approved, now);
  }
  std::vector<holds::HeldObject> disown(const std::set<ObjectId>& ids, MonoTime now) {
    return decide(ids, Hold::Reason::released, now);
  }

  // Does what is due. Returns when to call it next, even if no input changes.
  std::optional<MonoTime> advance(MonoTime now);
  Sequence proof_wanted(std::size_t rule) const;
  holds::Holds::Changes take_hold_changes();
  std::vector<std::string> take_lapsed() { return holds_.take_lapsed(); }  // the objects whose rollback.hold has passed
  bool has_waiting_prunes() const { return pruner_.is_waiting(); }
  bool take_new_runs() { return runs_.take_change(); }  // they must be stored before the next write

  // Call right after advance(). Each job must be finished.
  std::optional<Job> next_job(const std::function<bool(Lane)>& has_room = [](Lane) { return true; });
  bool still_wanted(const Job& job, bool deletes) const;
  void finish(const Job& job, const JobResult& result, MonoTime now);

  const View& view() const { return view_; }
  holds::Activity activity() const { return pruner_.activity(); }
  bool is_amid_batch() const { return !batch_.empty(); }  // some objects have yet to be judged
  bool idle() const { return queue_.idle() && batch_.empty() && !objects_.has_changes(); }
  std::uint64_t revision() const { return revision_; }  // moves whenever a report might

 private:
  std::vector<holds::HeldObject> decide(const std::set<ObjectId>& ids, Hold::Reason decision, MonoTime now);
  void take_changes(MonoTime now);
  void review(MonoTime now);
  void start_batch(MonoTime now);
  bool work_off(MonoTime now, std::size_t steps);
  void requeue(Entry& entry, MonoTime now);
  void settle_if_agreed(Entry& entry, MonoTime now);
  void note_run(const ObjectState& state, const DesiredObject& desired);
  void erase_if_unused(Entry& entry, MonoTime now);
  void note_object(Entry& entry, const Job& job, const JobResult& result);
  void note_write(Entry& entry, const Job& job, const JobResult& result, MonoTime now);
  void review_now(MonoTime now) {
    review_at_ = now;
    reviewed_at_ = {};
  }
  void review_by(MonoTime when) { review_at_ = std::min(review_at_.value_or(when), when); }

  const std::size_t hubs_;
  table::ObjectTable objects_;
  table::Caches caches_;
  holds::Holds holds_;
  holds::JobRuns runs_;
  const View view_;
  holds::RollbackGuard guard_;
  WorkQueue queue_;
  holds::Pruner pruner_;

  std::map<Key, MonoTime> paused_kinds_;  // by a 429; their jobs are not handed out, and so take no room

  std::vector<Entry*> batch_;   // changed objects; no job is handed out until each has had its two steps
  std::size_t batch_done_ = 0;  // steps
  std::uint64_t term_ = 0, revision_ = 1;
  Sequence attributes_changed_at_ = 0;
  std::optional<MonoTime> review_at_;
  MonoTime reviewed_at_;
};

}  // namespace hubtether::plan
