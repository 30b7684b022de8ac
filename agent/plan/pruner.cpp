#include "hubtether/plan/pruner.h"

#include <algorithm>

#include "hubtether/core/planted.h"

namespace hubtether::plan {
namespace {

using Cause = Orphan::Cause;
using Reason = Hold::Reason;
using Stage = Orphan::Stage;

constexpr Duration longest_between_proofs = 2min;

// Deleting it takes other things along.
bool is_cascading(const Key& key) {
  if (key.group == "apiextensions.k8s.io") return key.kind == "CustomResourceDefinition";
  return key.group.empty() &&
         (key.kind == "Namespace" || key.kind == "PersistentVolume" || key.kind == "PersistentVolumeClaim");
}

bool has_seen_every_object(const View& view) {
  return is_loaded(view, Lists::whole_or_not_served) &&
         std::ranges::all_of(view.caches.targets(), [](const auto& target) {
           return target.second.state.whole() || target.second.state.not_served();
         });
}

}  // namespace

Pruner::Pruner(Settings settings, const View& view, ObjectTable& objects, Holds& holds, const WorkQueue& queue)
    : settings_(settings),
      view_(view),
      objects_(objects),
      holds_(holds),
      queue_(queue),
      recent_(view.rules.size()),
      proof_wanted_(view.rules.size()) {
  if (is_planted(Plant::hold)) settings_.hold = 0s;
  if (is_planted(Plant::mass_limit)) settings_.max_percent = 100;
}

void Pruner::set_activity(Activity activity, MonoTime now) {
  if (activity != Activity::following) holds_.stop_timers(now);
  activity_ = activity;
}

void Pruner::pruned(std::size_t rule, ObjectId id, MonoTime now) {
  if (!is_cleared(id)) recent_[rule].push_back(now);
}

// A timer is stored after each step, so a crash loses no more than that.
Duration Pruner::timer_step() const { return std::max<Duration>(settings_.hold / 10, 1s); }

bool Pruner::is_cleared(ObjectId id) const {
  const Hold* hold = holds_.find(id);
  return hold != nullptr && !hold->holds();
}

void Pruner::wait(Entry& entry, Stage stage) {
  if (entry.second.orphan->stage() == Stage::proven) objects_.mark_dirty(entry);
  entry.second.orphan->wait(stage);
}

// By rule, those that can be judged. `ids` gets all of them.
std::vector<Pruner::Tally> Pruner::find_orphans(std::vector<ObjectId>& ids, MonoTime now) {
  std::vector<Tally> tallies(view_.rules.size());
  for (Entry& entry : objects_.entries()) {
    ObjectState& state = entry.second;
    const auto rule = rule_of(view_, entry);
    const bool wanted = objects_.winner(entry) != nullptr;
    if (!rule || state.live->terminating || (!wanted && state.live->keep)) {
      if (state.orphan) wait(entry, Stage::found);
      continue;
    }
    ++tallies[*rule].owned;
    if (wanted) continue;

    const ObjectId id = ids.emplace_back(object_id(state.live->uid));
    if (!state.orphan) state.orphan = std::make_unique<Orphan>(Cause::missing);
    if (prune_obstacle(view_, entry, *rule)) {
      holds_.count(id, false, timer_step(), now);
      wait(entry, Stage::blocked);
      tallies[*rule].blocked += 1;
      tallies[*rule].blocked_deletions += state.orphan->cause() == Cause::deleted && !is_cleared(id) ? 1 : 0;
    } else {
      tallies[*rule].orphans.push_back({&entry, id});
    }
  }
  return tallies;
}

bool Pruner::is_mass(std::size_t rule, const Tally& tally, MonoTime now) {
  std::deque<MonoTime>& recent = recent_[rule];
  while (!recent.empty() && now - recent.front() >= window) recent.pop_front();
  std::size_t going = recent.size() + tally.blocked_deletions, missing = 0, cleared = 0;
  for (const auto& [entry, id] : tally.orphans) {
    if (is_cleared(id)) {
      ++cleared;
      continue;
    }
    ++going;
    missing += entry->second.orphan->cause() == Cause::missing ? 1 : 0;
  }
  const bool too_many = going > always_allowed && going * 100 > (tally.owned + recent.size()) * settings_.max_percent;
  return holds_.ledger().hold_all || (settings_.max_percent < 100 && (missing + cleared == tally.owned || too_many));
}

// Held, blocked, pausing or due.
Stage Pruner::judge(const Candidate& candidate, bool mass, MonoTime now) {
  const auto& [entry, id] = candidate;
  const bool may_act = activity_ != Activity::stopped && is_watched(view_, entry->first);
  if (const Hold* hold = holds_.find(id); hold != nullptr && hold->reason != Reason::missing) {
    return hold->holds() ? Stage::held : may_act ? Stage::due : Stage::blocked;
  }
  if (const bool cascading = is_cascading(entry->first); cascading || mass) {
    holds_.hold(id, cascading ? Reason::cascading : Reason::mass, now);
    return Stage::held;
  }
  if (entry->second.orphan->cause() == Cause::missing) {
    holds_.hold(id, Reason::missing, now);
    const bool running = may_act && activity_ == Activity::following;
    const Duration left = settings_.hold - holds_.count(id, running, timer_step(), now);
    if (running && left > 0s) review_by(now + std::min(left, timer_step()));
    if (!running || left > 0s) return Stage::held;
  }
  if (!may_act) return Stage::blocked;
  const MonoTime quiet_at = quiet_at_.at(static_cast<std::size_t>(entry->first.side));
  if (now >= quiet_at) return Stage::due;
  review_by(quiet_at);
  return Stage::pausing;
}

void Pruner::seek_proof(Entry& entry, MonoTime now) {
  Orphan& orphan = *entry.second.orphan;
  const bool stale = orphan.stage() == Stage::proven && now >= orphan.proof_expires();
  if (stale && queue_.is_running(entry)) return;
  // Each proof costs the hub a list, so a delete that keeps failing gets them less and less often.
  const int failures = entry.second.attempts ? entry.second.attempts->failures() : 0;
  const MonoTime retry_at = orphan.proof_expires() + std::min<Duration>(failures * 2s, longest_between_proofs);
  if (failures > 0 && now >= orphan.proof_expires() && now < retry_at) {
    review_by(retry_at);
    return wait(entry, Stage::pausing);
  }
  if (stale) objects_.mark_dirty(entry);
  if (stale || orphan.stage() < Stage::due) orphan.fall_due(objects_.next_sequence());

  if (orphan.stage() == Stage::due) {
    bool proven = true;
    for (std::size_t rule = 0; rule < view_.rules.size() && !is_planted(Plant::proof); ++rule) {
      if (!view_.rules[rule].may_own(entry.first) || view_.cache_of(rule).proven >= orphan.since()) continue;
      proof_wanted_[rule] = std::max(proof_wanted_[rule], orphan.since());
      proven = false;
    }
    if (!proven) return;
    orphan.prove(objects_.next_sequence(), now);
    objects_.mark_dirty(entry);
  }
  review_by(orphan.proof_expires());
}

std::optional<MonoTime> Pruner::review(MonoTime now) {
  review_at_.reset();
  std::ranges::fill(proof_wanted_, 0);
  std::vector<ObjectId> ids;
  const std::vector<Tally> tallies = find_orphans(ids, now);
  has_orphans_ = !ids.empty();

  for (std::size_t rule = 0; rule < tallies.size(); ++rule) {
    const bool mass = is_mass(rule, tallies[rule], now);
    for (const Candidate& candidate : tallies[rule].orphans) {
      const Stage stage = judge(candidate, mass, now);
      stage == Stage::due ? seek_proof(*candidate.entry, now) : wait(*candidate.entry, stage);
    }
  }
  // Holds that were too many to store come back only as their orphans are judged.
  const bool all_judged = std::ranges::all_of(tallies, [](const Tally& tally) { return tally.blocked == 0; });
  if (has_seen_every_object(view_) && (all_judged || !holds_.ledger().hold_all)) {
    std::ranges::sort(ids);
    holds_.keep_only(ids);
  }
  return review_at_;
}

}  // namespace hubtether::plan
