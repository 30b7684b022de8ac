// Turns changes of the object table into jobs: it reconciles what has changed, queues what needs a write, and has the
// pruner review the orphans. Pure: time is an argument.
#pragma once

#include "hubtether/plan/pruner.h"

namespace hubtether::plan {

class Planner {
 public:
  // `rules` and `gate` must outlive it.
  Planner(const std::vector<rules::Rule>& rules, std::size_t hubs, std::string agent, Pruner::Settings prune,
          Ledger ledger, Gate& gate, JobRuns runs = JobRuns());
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  // The inputs. Call advance() after changing them.
  ObjectTable& objects() { return objects_; }
  Caches& caches() { return caches_; }
  void follow(std::size_t hub, const std::string& hub_name, const std::string& record_name, MonoTime now);
  void set_activity(Activity activity, MonoTime now);
  std::size_t approve_prunes(MonoTime now);

  // Does what is due. Returns when to call it next, even if no input changes.
  std::optional<MonoTime> advance(MonoTime now);
  Sequence proof_wanted(std::size_t rule) const { return pruner_.proof_wanted(rule); }
  Holds::Changes take_hold_changes() { return holds_.take_changes(); }
  bool take_new_runs() { return runs_.take_change(); }  // they must be stored before the next write

  // Call right after advance(). Each job must be finished.
  std::optional<Job> next_job(const std::function<bool(Lane)>& has_room = [](Lane) { return true; });
  bool still_wanted(const Job& job, bool deletes) const;
  void finish(const Job& job, const JobResult& result, MonoTime now);

  const View& view() const { return view_; }
  bool idle() const { return queue_.idle() && !objects_.has_changes(); }
  std::uint64_t revision() const { return revision_; }  // moves whenever a report might

 private:
  void take_changes(MonoTime now);
  void requeue(Entry& entry, MonoTime now);
  void note_run(const ObjectState& state, const DesiredObject& desired);
  void erase_if_unused(Entry& entry, MonoTime now);
  void note_object(Entry& entry, const Job& job, const JobResult& result);
  void note_write(Entry& entry, const Job& job, const JobResult& result, MonoTime now);
  void review_now(MonoTime now) {
    review_at_ = now;
    reviewed_at_ = {};
  }
  void review_by(MonoTime when) { review_at_ = std::min(review_at_.value_or(when), when); }

  ObjectTable objects_;
  Caches caches_;
  Holds holds_;
  JobRuns runs_;
  const View view_;
  WorkQueue queue_;
  Pruner pruner_;

  std::uint64_t tenure_ = 0, revision_ = 1;
  std::optional<MonoTime> review_at_;
  MonoTime reviewed_at_;
};

}  // namespace hubtether::plan
