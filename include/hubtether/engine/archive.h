// Keeps each application and set that the worker has applied, for as long as some hub lacks it. Unlike a mirror's
// source, a bundle cannot be rebuilt from the objects that it made.
//
// A rendering only takes a snapshot, which shares its text with the cache. All else waits for review().
#pragma once

#include <deque>

#include "hubtether/engine/rule_runner.h"
#include "hubtether/report/missed.h"

namespace hubtether::engine {

using MissedObjects = std::map<holds::ObjectId, report::Missed>;

// How a hub's version of a group compares with the one that the worker took.
struct Lag {
  bool is_behind = false, is_held = false;
  bool has_moved_on = false;  // it has something that is neither the worker's nor older

  static Lag of(const Snapshot& on_hub, const Snapshot& kept, const MissedObjects& missed);
};

class Archive {
 public:
  using Runners = std::vector<std::vector<std::unique_ptr<RuleRunner>>>;  // by hub, then rule

  static constexpr std::size_t max_groups = 20'000;  // past it, no more deletions are remembered

  // All that it is given must outlive it.
  Archive(plan::Planner& planner, const plan::Gate& gate, const Runners& runners)
      : planner_(planner), gate_(gate), runners_(runners) {}

  // Takes what was stored. Until then nothing is reviewed.
  void open(std::vector<StoredSnapshot> stored);

  void rendered(std::size_t hub, const GroupId& group, bool was_for_worker);
  void note_fence();  // call whenever the gate has moved
  void leave_hub();   // call before a switch
  bool review();      // true if work is left

  const std::map<GroupId, StoredSnapshot>& kept() const { return kept_; }
  bool may_be_dropped(const GroupId& group) const { return to_compare_.contains(group); }  // by the next reviews
  std::optional<Snapshot> snapshot(std::size_t hub, const GroupId& group) const;  // nothing while that is unknown
  bool can_compare() const;  // the planner knows which objects the followed hub is behind on

 private:
  // A version on the followed hub. It counts as applied once the fence has let it through.
  struct Candidate {
    Sequence rendered_at = 0;
    Snapshot snapshot;
  };

  bool is_on() const { return runners_.size() > 1 && planner_.objects().followed(); }
  bool is_same_everywhere(const GroupId& group) const;  // and nothing of it is kept or waits
  void add_candidate(const GroupId& group, Sequence rendered_at, bool was_for_worker);
  void look_at_all();
  void take_candidates();
  bool take(const GroupId& group, Snapshot& candidate, const MissedObjects& missed);
  void note_held(StoredSnapshot& stored, const Snapshot& on_hub);
  void borrow_from_standby(const GroupId& group);
  void compare_with_standbys(const GroupId& group);
  void keep(const GroupId& group, Snapshot snapshot);

  plan::Planner& planner_;
  const plan::Gate& gate_;
  const Runners& runners_;
  bool is_open_ = false, has_new_hub_ = true;
  Sequence fenced_ = 0;
  std::uint64_t serial_ = 0;
  std::map<GroupId, std::deque<Candidate>> candidates_;  // oldest first
  std::set<GroupId> unexamined_;                         // on the hub that is followed now
  std::set<GroupId> to_compare_;                         // with the standbys
  std::vector<bool> known_hubs_;                         // whose sources were all listed at the last review
  std::map<GroupId, StoredSnapshot> kept_;
};

}  // namespace hubtether::engine
