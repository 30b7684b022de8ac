#include "hubtether/holds/pruner.h"

#include <algorithm>

#include "hubtether/core/planted.h"
#include "hubtether/holds/held_objects.h"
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

Pruner::Pruner(int max_percent, const table::View& view, const RollbackGuard& guard, const JobRuns& runs,
               table::ObjectTable& objects, Holds& holds, IsRunning is_running)
    : brake_{is_planted(Plant::mass_limit) ? 100 : max_percent},
      view_(view),
      guard_(guard),
      runs_(runs),
      objects_(objects),
      holds_(holds),
      is_running_(std::move(is_running)),
      recent_(view.rules.size()),
      proof_wanted_(view.rules.size()) {}

void Pruner::set_activity(Activity activity, MonoTime now) {
  if (activity != Activity::following) holds_.stop_timers(now);
  activity_ = activity;
}

void Pruner::pruned(std::size_t rule, ObjectId id, const Entry& entry, MonoTime now) {
  const Hold* hold = holds_.find(id);
  if (hold != nullptr && hold->reason == Reason::absent) holds_.lapsed(entry.first.str());
  const auto& orphan = entry.second.orphan;
  if (!is_cleared(id))
    recent_[rule].push_back({now, orphan ? orphan->source.id.value_or(apply::unknown_source) : apply::unknown_source});
}

// An approval that it may have had did not know of them. A leftover is held without a hold.
void Pruner::found_claims(std::size_t rule, Entry& entry, MonoTime now) {
  entry.second.orphan->owns_claims = true;
  wait(entry, Stage::found);
  if (!entry.second.live) return;
  const ObjectId id = prune_hold_id(view_.rules[rule], *entry.second.live);
  const Hold* hold = holds_.find(id);
  if (hold == nullptr || hold->reason != Reason::approved) return;
  if (view_.rules[rule].takes_leftovers) return holds_.cancel(id);
  holds_.hold(id, Reason::cascading, now, hold->bundle);
}

bool Pruner::is_cleared(ObjectId id) const {
  const Hold* hold = holds_.find(id);
  return hold != nullptr && !hold->holds();
}

void Pruner::wait(Entry& entry, Stage stage) {
  if (entry.second.orphan->stage() == Stage::proven) objects_.mark_dirty(entry);
  if (stage < Stage::in_use) entry.second.orphan->rollout_since.reset();
  entry.second.orphan->wait(stage);
}

// A higher revision that lacks an object has deleted it, whether or not a watch showed that. One that takes the whole
// application away also approves the prunes.
void Pruner::heed_revision(Entry& entry, std::size_t rule, ObjectId id) {
  Orphan& orphan = *entry.second.orphan;
  if (orphan.cause() == Cause::disowned || !objects_.believes_deletions() || activity_ == Activity::stopped) return;
  if (guard_.revisions().approves_prune(entry)) {
    if (!is_cleared(id)) holds_.decide(id, Reason::approved);
    orphan.approved_as_cascading |= guard_.revisions().removal_of(entry) == rules::Release::Removal::cascading;
  }
  if (orphan.cause() == Cause::deleted && holds_.find(id) == nullptr) return;
  if (guard_.rank(entry, *objects_.followed()) != Revisions::Rank::higher) return;
  if (const Hold* hold = holds_.find(id); hold != nullptr && hold->reason <= Reason::missing) holds_.cancel(id);
  orphan.confirm_deletion();
  orphan.source = {rule, entry.second.live->source};
}

// By rule, those that can be judged. `ids` gets all of them.
std::vector<Pruner::Tally> Pruner::find_orphans(std::vector<ObjectId>& ids, MonoTime now) {
  std::vector<Tally> tallies(view_.rules.size());
  held_contents_.clear();
  wanted_contents_.clear();
  const auto may_be_orphan = [this](const Entry* entry) {
    return entry->second.orphan || (entry->second.live && objects_.winner(*entry) == nullptr);
  };
  if (std::ranges::none_of(objects_.unsettled(), may_be_orphan)) return tallies;
  for (Entry& entry : objects_.entries()) {
    ObjectState& state = entry.second;
    const auto rule = rule_of(view_, entry);
    const bool wanted = objects_.winner(entry) != nullptr;
    if (!rule || state.live->terminating || (!wanted && state.live->keep)) {
      if (state.orphan) wait(entry, Stage::found);
      // Its hold stays until it has gone: after a restart only that names the bundle which waits for it.
      if (rule && !wanted && state.live->terminating && !holds_.empty()) {
        if (const ObjectId id = prune_hold_id(view_.rules[*rule], *state.live); holds_.find(id) != nullptr)
          ids.push_back(id);
      }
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
    heed_revision(entry, *rule, id);
    if (contents && !is_cleared(id)) held_contents_.insert(*contents);
    if (prune_obstacle(view_, entry, *rule)) {
      holds_.count(id, false, now);
      wait(entry, Stage::blocked);
      tallies[*rule].blocked += 1;
      tallies[*rule].blocked_deletions += state.orphan->was_seen_to_go() && !is_cleared(id) ? 1 : 0;
    } else {
      tallies[*rule].orphans.push_back({&entry, id});
    }
  }
  return tallies;
}

// Without an approval.
bool Pruner::is_going(const Candidate& candidate) const {
  return !is_cleared(candidate.id) && (!guard_.is_behind(*candidate.entry) || holds_.timers().rollback);
}

// Also adds the rule's share to `of_all_rules`.
bool Pruner::is_mass(std::size_t rule, const Tally& tally, Share& of_all_rules, MonoTime now) {
  std::deque<Prune>& recent = recent_[rule];
  while (!recent.empty() && now - recent.front().at >= Brake::window) recent.pop_front();
  Share share{recent.size() + tally.blocked_deletions, recent.size() + tally.owned};
  std::size_t missing = 0, staying = 0, awaiting_approval = 0;
  for (const Candidate& candidate : tally.orphans) {
    const auto& [entry, id] = candidate;
    if (!is_going(candidate)) {
      ++staying;
      continue;
    }
    ++share.going;
    missing += entry->second.orphan->cause() == Cause::missing ? 1 : 0;
    awaiting_approval += holds_.find(id) != nullptr && holds_.find(id)->reason > Reason::missing ? 1 : 0;
  }
  // What has been held for a while is no part of what is happening now in other rules.
  const bool held_lately = holds_.last_added_at() && now - *holds_.last_added_at() < Brake::window;
  of_all_rules.going += held_lately ? share.going : share.going - awaiting_approval;
  of_all_rules.of += share.of;
  return holds_.ledger().hold_all || brake_.is_too_many(share) ||
         (brake_.is_on() && missing > 0 && missing + staying == tally.owned);
}

std::set<apply::SourceId> Pruner::mass_bundles(std::size_t rule, const Tally& tally, const Siblings& siblings) const {
  if (!view_.rules[rule].has_bundles) return {};
  std::map<apply::SourceId, Share> shares;
  for (const Candidate& candidate : tally.orphans) {
    Share& share = shares[siblings.family_of(*candidate.entry).second];
    share = {share.going + (is_going(candidate) ? 1 : 0), siblings.bundle_size(*candidate.entry)};
  }
  for (const Prune& prune : recent_[rule]) {
    Share& share = shares[prune.source];
    share = {share.going + 1, share.of + 1};
  }
  std::set<apply::SourceId> bundles;
  for (const auto& [source, share] : shares) {
    if (brake_.is_too_many(share)) bundles.insert(source);
  }
  return bundles;
}

void Pruner::set_hold(const Candidate& candidate, Reason reason, MonoTime now) {
  const Orphan::Source& source = candidate.entry->second.orphan->source;
  holds_.hold(candidate.id, reason, now, view_.rules[source.rule].has_bundles ? *source.id : apply::unknown_source);
}

// Brings the holds that no timer ends up to date. True if the orphan has one.
bool Pruner::holds_for_approval(const Candidate& candidate, bool mass, const Siblings& siblings, MonoTime now) {
  const auto& [entry, id] = candidate;
  const bool cascading = takes_data_along(*entry) || is_among(held_contents_, entry->first);
  const bool together = siblings.is_held_together(*entry);
  if (const Hold* hold = holds_.find(id); hold != nullptr && has_seen_every_object(view_)) {
    const bool is_wanted_again = !cascading && is_among(wanted_contents_, entry->first);  // its Namespace or its CRD
    if (hold->reason == Reason::cascading ? is_wanted_again : hold->reason == Reason::together && !together) {
      holds_.cancel(id);
      review_by(now);  // its siblings may have been held with it
    }
  }
  const Hold* hold = holds_.find(id);
  if (hold != nullptr && hold->reason > Reason::mass) return hold->holds();
  if (cascading || together) {
    set_hold(candidate, cascading ? Reason::cascading : Reason::together, now);
  } else if (mass && is_going(candidate)) {
    set_hold(candidate, Reason::mass, now);
  }
  hold = holds_.find(id);
  return hold != nullptr && hold->reason > Reason::missing;
}

// Empty if nothing that stays in its bundle can need it any more.
std::string Pruner::why_in_use(Entry& entry, const Siblings& siblings, MonoTime now) {
  std::optional<MonoTime>& since = entry.second.orphan->rollout_since;
  if (const Entry* undelivered = siblings.undelivered(entry)) {
    since.reset();
    return "it may be in use until " + undelivered->first.str() + " has been applied";
  }
  const Entry* rolling = siblings.rolling_out(entry);
  if (rolling == nullptr) return "";
  since = since.value_or(now);
  const MonoTime limit = *since + holds_.timers().prune;
  if (now >= limit) return "";
  review_by(limit);
  return "it may be in use until " + rolling->first.str() + " has rolled out; it waits for at most prune.hold";
}

// An approval leaves only the order to wait for, and a disowning nothing.
std::optional<Stage> Pruner::wait_for_siblings(const Candidate& candidate, const Siblings& siblings, MonoTime now) {
  const auto& [entry, id] = candidate;
  std::string& waits_for = entry->second.orphan->waits_for;
  waits_for = is_cleared(id) ? "" : why_in_use(*entry, siblings, now);
  if (!waits_for.empty()) return Stage::in_use;
  const Entry* earlier = siblings.earlier(*entry, is_cleared(id));
  if (earlier == nullptr || (is_cleared(id) && holds_.find(id)->disowns())) return std::nullopt;
  waits_for = std::string(goes_after) + earlier->first.str();
  return Stage::waiting;
}

// Any stage from `blocked` to `due`.
Stage Pruner::judge(const Candidate& candidate, bool mass, const Siblings& siblings, MonoTime now) {
  const auto& [entry, id] = candidate;
  Orphan& orphan = *entry->second.orphan;
  const bool may_act = activity_ != Activity::stopped && is_watched(view_, entry->first);
  std::tie(orphan.source.rule, orphan.source.id) = siblings.family_of(*entry);
  is_waiting_ |= siblings.is_held_together(*entry);
  if (holds_for_approval(candidate, mass, siblings, now)) return Stage::held;
  const bool is_behind = guard_.is_behind(*entry);
  if (!is_cleared(id) && (is_behind || orphan.cause() == Cause::missing || orphan.cause() == Cause::bundle_deleted)) {
    set_hold(candidate, is_behind ? Reason::absent : Reason::missing, now);
    const bool running = may_act && activity_ == Activity::following;
    const auto left = holds_.count(id, running, now);
    if (!running || !left) return Stage::held;
    if (*left > 0s) review_by(now + *left);
    if (*left > 0s) return Stage::held;
  }
  if (!may_act) return Stage::blocked;
  if (const auto stage = wait_for_siblings(candidate, siblings, now)) {
    is_waiting_ = true;
    return *stage;
  }
  if (is_cleared(id)) return Stage::due;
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
  has_judged_all_ = std::ranges::all_of(tallies, [](const Tally& tally) { return tally.blocked == 0; });
  is_waiting_ = false;
  if (!has_orphans_) return std::nullopt;

  const Siblings siblings(view_, guard_, runs_, holds_);
  Share of_all_rules;
  std::vector<bool> mass(tallies.size());
  for (std::size_t rule = 0; rule < tallies.size(); ++rule)
    mass[rule] = is_mass(rule, tallies[rule], of_all_rules, now);
  // While lists are coming in, the objects that stay have not all been counted.
  const bool counted = is_loaded(view_, table::Lists::whole_or_failing), too_many = brake_.is_too_many(of_all_rules);

  for (std::size_t rule = 0; rule < tallies.size(); ++rule) {
    const std::set<apply::SourceId> bundles = mass_bundles(rule, tallies[rule], siblings);
    for (const Candidate& candidate : tallies[rule].orphans) {
      const bool of_bundle = bundles.contains(siblings.family_of(*candidate.entry).second);
      Stage stage = judge(candidate, mass[rule] || of_bundle || (too_many && counted), siblings, now);
      if (stage == Stage::due && too_many && !is_cleared(candidate.id)) stage = Stage::blocked;
      stage == Stage::due ? seek_proof(*candidate.entry, now) : wait(*candidate.entry, stage);
    }
  }
  if (holds_.last_added_at() == now) review_by(now);  // the siblings were judged without these holds
  return review_at_;
}

}  // namespace hubtether::holds
