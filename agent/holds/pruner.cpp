#include "hubtether/holds/pruner.h"

#include <algorithm>

#include "hubtether/core/planted.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::holds {
namespace {

using Cause = Orphan::Cause;
using Reason = Hold::Reason;
using Stage = Orphan::Stage;

constexpr Duration longest_between_proofs = 2min;

using rules::is_cascading;

// What a Namespace or a CRD has inside it, as the part of a key that those objects share. Nothing for other kinds.
std::optional<Key> contents_of(const Entry& entry) {
  const Key& key = entry.first;
  if (!is_cascading(key)) return std::nullopt;
  if (key.kind == "Namespace") return Key{.side = key.side, .ns = key.name};
  const std::string& kind = entry.second.live->details().defined_kind;
  return kind.empty() ? std::nullopt : std::optional(Key{key.side, key.name.substr(key.name.find('.') + 1), kind});
}

bool is_among(const std::set<Key>& contents, const Key& key) {
  return contents.contains({.side = key.side, .ns = key.ns}) || contents.contains({key.side, key.group, key.kind});
}

}  // namespace

ObjectId prune_hold_id(const rules::Rule& rule, const LiveObject& live) {
  return object_id(rule.takes_leftovers ? "leftover " + live.uid : live.uid);
}

Pruner::Pruner(int max_percent, const table::View& view, const RollbackGuard& guard, table::ObjectTable& objects,
               Holds& holds, IsRunning is_running)
    : max_percent_(is_planted(Plant::mass_limit) ? 100 : max_percent),
      view_(view),
      guard_(guard),
      objects_(objects),
      holds_(holds),
      is_running_(std::move(is_running)),
      recent_(view.rules.size()),
      proof_wanted_(view.rules.size()) {}

void Pruner::set_activity(Activity activity, MonoTime now) {
  if (activity != Activity::following) holds_.stop_timers(now);
  activity_ = activity;
}

void Pruner::pruned(std::size_t rule, ObjectId id, const Key& key, MonoTime now) {
  if (const Hold* hold = holds_.find(id); hold != nullptr && hold->reason == Reason::absent) holds_.lapsed(key.str());
  if (!is_cleared(id)) recent_[rule].push_back(now);
}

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
  held_contents_.clear();
  wanted_contents_.clear();
  for (Entry& entry : objects_.entries()) {
    ObjectState& state = entry.second;
    const auto rule = rule_of(view_, entry);
    const bool wanted = objects_.winner(entry) != nullptr;
    if (!rule || state.live->terminating || (!wanted && state.live->keep)) {
      if (state.orphan) wait(entry, Stage::found);
      continue;
    }
    // A leftover waits for its approval without a hold, and has no part in the brake.
    if (view_.rules[*rule].takes_leftovers && !wanted && !is_cleared(prune_hold_id(view_.rules[*rule], *state.live))) {
      if (state.orphan) wait(entry, Stage::held);
      continue;
    }
    if (!view_.rules[*rule].takes_leftovers) ++tallies[*rule].owned;
    const auto contents = contents_of(entry);
    if (wanted && contents) wanted_contents_.insert(*contents);
    if (wanted) continue;

    const ObjectId id = ids.emplace_back(prune_hold_id(view_.rules[*rule], *state.live));
    if (!state.orphan) state.orphan = std::make_unique<Orphan>(Cause::missing);
    if (contents && !is_cleared(id)) held_contents_.insert(*contents);
    if (prune_obstacle(view_, entry, *rule)) {
      holds_.count(id, false, now);
      wait(entry, Stage::blocked);
      tallies[*rule].blocked += 1;
      tallies[*rule].blocked_deletions += state.orphan->cause() == Cause::deleted && !is_cleared(id) ? 1 : 0;
    } else {
      tallies[*rule].orphans.push_back({&entry, id});
    }
  }
  return tallies;
}

bool Pruner::is_too_many(Share share) const {
  return max_percent_ < 100 && share.going > always_allowed && share.going * 100 > share.of * max_percent_;
}

// Also adds the rule's share to `of_all_rules`.
bool Pruner::is_mass(std::size_t rule, const Tally& tally, Share& of_all_rules, MonoTime now) {
  std::deque<MonoTime>& recent = recent_[rule];
  while (!recent.empty() && now - recent.front() >= window) recent.pop_front();
  Share share{recent.size() + tally.blocked_deletions, recent.size() + tally.owned};
  std::size_t missing = 0, cleared = 0, staying = 0, awaiting_approval = 0;
  for (const auto& [entry, id] : tally.orphans) {
    if (is_cleared(id)) {
      ++cleared;
      continue;
    }
    if (guard_.is_behind(*entry) && !holds_.timers().rollback) {
      ++staying;
      continue;
    }
    ++share.going;
    missing += entry->second.orphan->cause() == Cause::missing ? 1 : 0;
    awaiting_approval += holds_.find(id) != nullptr && holds_.find(id)->reason > Reason::missing ? 1 : 0;
  }
  // What has been held for a while is no part of what is happening now in other rules.
  const bool held_lately = holds_.last_added_at() && now - *holds_.last_added_at() < window;
  of_all_rules.going += held_lately ? share.going : share.going - awaiting_approval;
  of_all_rules.of += share.of;
  return holds_.ledger().hold_all || is_too_many(share) ||
         (max_percent_ < 100 && missing > 0 && missing + cleared + staying == tally.owned);
}

// Held, blocked, pausing or due.
Stage Pruner::judge(const Candidate& candidate, bool mass, MonoTime now) {
  const auto& [entry, id] = candidate;
  const bool may_act = activity_ != Activity::stopped && is_watched(view_, entry->first);
  const bool cascading = is_cascading(entry->first) || is_among(held_contents_, entry->first);
  if (const Hold* hold = holds_.find(id); hold != nullptr && hold->reason == Reason::cascading && !cascading &&
                                          is_among(wanted_contents_, entry->first) && has_seen_every_object(view_)) {
    holds_.cancel(id);  // its Namespace or its CRD is wanted again
  }
  if (const Hold* hold = holds_.find(id); hold != nullptr && hold->reason > Reason::missing) {
    return hold->holds() ? Stage::held : may_act ? Stage::due : Stage::blocked;
  }
  const bool is_behind = guard_.is_behind(*entry);
  if (cascading || (mass && (!is_behind || holds_.timers().rollback))) {
    holds_.hold(id, cascading ? Reason::cascading : Reason::mass, now);
    return Stage::held;
  }
  if (is_behind || entry->second.orphan->cause() == Cause::missing) {
    holds_.hold(id, is_behind ? Reason::absent : Reason::missing, now);
    const bool running = may_act && activity_ == Activity::following;
    const auto left = holds_.count(id, running, now);
    if (!running || !left) return Stage::held;
    if (*left > 0s) review_by(now + *left);
    if (*left > 0s) return Stage::held;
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
  if (stale && is_running_(entry)) return;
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

std::optional<MonoTime> Pruner::review(std::vector<ObjectId>& ids, MonoTime now) {
  review_at_.reset();
  std::ranges::fill(proof_wanted_, 0);
  const std::vector<Tally> tallies = find_orphans(ids, now);
  has_orphans_ = !ids.empty();

  Share of_all_rules;
  std::vector<bool> mass(tallies.size());
  for (std::size_t rule = 0; rule < tallies.size(); ++rule)
    mass[rule] = is_mass(rule, tallies[rule], of_all_rules, now);
  // While lists are coming in, the objects that stay have not all been counted.
  const bool counted = is_loaded(view_, table::Lists::whole_or_failing), too_many = is_too_many(of_all_rules);

  for (std::size_t rule = 0; rule < tallies.size(); ++rule) {
    for (const Candidate& candidate : tallies[rule].orphans) {
      Stage stage = judge(candidate, mass[rule] || (too_many && counted), now);
      if (stage == Stage::due && too_many && !is_cleared(candidate.id)) stage = Stage::blocked;
      stage == Stage::due ? seek_proof(*candidate.entry, now) : wait(*candidate.entry, stage);
    }
  }
  has_judged_all_ = std::ranges::all_of(tallies, [](const Tally& tally) { return tally.blocked == 0; });
  return review_at_;
}

}  // namespace hubtether::holds
