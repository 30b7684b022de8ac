// The prune table: which orphans are held, which are due, and which have the proof that they need. Pure.
#pragma once

#include <deque>

#include "hubtether/core/brake.h"
#include "hubtether/holds/siblings.h"

namespace hubtether::holds {

class Pruner {
 public:
  using IsRunning = std::function<bool(const Entry&)>;  // whether a write of it is under way

  // `view` shows `objects` and `holds`. All must outlive it.
  Pruner(int max_percent, const table::View& view, const RollbackGuard& guard, const JobRuns& runs,
         table::ObjectTable& objects, Holds& holds, IsRunning is_running);

  void set_activity(Activity activity, MonoTime now);
  void saw_deletion(Side side, MonoTime now) { quiet_at_.at(static_cast<std::size_t>(side)) = now + Brake::pause; }
  void pruned(std::size_t rule, ObjectId id, const Entry& entry, MonoTime now);
  void found_claims(std::size_t rule, Entry& entry, MonoTime now);  // that the orphan owns, so it was not pruned

  // Moves every orphan as far as it may go. It passes over all objects, and adds the orphans' ids to `ids`. Returns
  // when to do so again.
  std::optional<MonoTime> review(std::vector<ObjectId>& ids, MonoTime now);

  Activity activity() const { return activity_; }
  bool has_orphans() const { return has_orphans_; }        // as of the last review
  bool has_judged_all() const { return has_judged_all_; }  // likewise
  bool is_waiting() const { return is_waiting_; }          // likewise: an orphan depends on how its siblings get on
  // What the rule's sources must be proven current after; 0 if no orphan is waiting for that.
  Sequence proof_wanted(std::size_t rule) const { return proof_wanted_[rule]; }

 private:
  struct Candidate {
    Entry* entry;
    ObjectId id;
  };
  using Share = Brake::Share;
  struct Prune {
    MonoTime at;
    apply::SourceId source;
  };
  struct Tally {
    std::size_t owned = 0;
    std::size_t blocked = 0, blocked_deletions = 0;  // orphans that cannot be judged; those whose source was seen to go
    std::vector<Candidate> orphans;
  };

  std::vector<Tally> find_orphans(std::vector<ObjectId>& ids, MonoTime now);
  void heed_revision(Entry& entry, std::size_t rule, ObjectId id);
  bool is_cleared(ObjectId id) const;
  bool is_mass(std::size_t rule, const Tally& tally, Share& of_all_rules, MonoTime now);
  bool is_going(const Candidate& candidate) const;
  std::set<apply::SourceId> mass_bundles(std::size_t rule, const Tally& tally, const Siblings& siblings) const;
  void set_hold(const Candidate& candidate, Hold::Reason reason, MonoTime now);
  bool holds_for_approval(const Candidate& candidate, bool mass, const Siblings& siblings, MonoTime now);
  Orphan::Stage judge(const Candidate& candidate, bool mass, const Siblings& siblings, MonoTime now);
  std::string why_in_use(Entry& entry, const Siblings& siblings, MonoTime now);
  std::optional<Orphan::Stage> wait_for_siblings(const Candidate& candidate, const Siblings& siblings, MonoTime now);
  void seek_proof(Entry& entry, MonoTime now);
  void wait(Entry& entry, Orphan::Stage stage);
  void review_by(MonoTime when) { review_at_ = std::min(review_at_.value_or(when), when); }

  Brake brake_;
  const table::View& view_;
  const RollbackGuard& guard_;
  const JobRuns& runs_;
  table::ObjectTable& objects_;
  Holds& holds_;
  IsRunning is_running_;

  Activity activity_ = Activity::stopped;
  std::array<MonoTime, 2> quiet_at_{};             // by Side
  std::vector<std::deque<Prune>> recent_;          // by rule: the unapproved prunes within the window
  std::vector<Sequence> proof_wanted_;             // by rule
  std::set<Key> held_contents_, wanted_contents_;  // of Namespaces and CRDs, as of the last review
  bool has_orphans_ = false, has_judged_all_ = false, is_waiting_ = false;
  std::optional<MonoTime> review_at_;
};

}  // namespace hubtether::holds
