#include "hubtether/holds/rollback_guard.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/planted.h"

namespace hubtether::holds {
namespace {

using Reason = Hold::Reason;

// Most of what differs at a switch is written within this time, and then need not be stored as inherited.
constexpr Duration time_to_catch_up = 1s;
constexpr Duration urgent_store_spacing = 1s;

// A hold is for one edition of the source, so any change of the source leaves it behind. Companions share theirs.
ObjectId hold_id(const HubDesired& winner) {
  const DesiredObject& desired = *winner.object;
  if (desired.with_companions) return object_id(fmt::format("{} {}", desired.source, winner.dating.edition));
  return object_id(fmt::format("{} {} {} {}", desired.key.str(), desired.key.subresource, desired.digest.hex(),
                               winner.dating.edition));
}

bool is_of_concern(const Entry& entry) {
  const ObjectState& state = entry.second;
  if (entry.first.side != Side::worker) return false;
  return !state.desired.empty() || state.unwritten || !state.dropped_by.empty() || (state.live && state.live->owned);
}

// Until this rule and the earlier ones have shown all their sources, one may turn out to want other content.
bool is_sure_winner(const table::View& view, const Key& key, const DesiredObject& desired) {
  for (std::size_t rule = 0; rule <= desired.rule; ++rule) {
    if (view.rules[rule].may_own(key) && !view.cache_of(rule).state.whole()) return false;
  }
  return true;
}

}  // namespace

RollbackGuard::RollbackGuard(Duration hold, std::size_t hubs, GuardMemory memory, const table::View& view,
                             const JobRuns& runs, table::ObjectTable& objects)
    : hold_(is_planted(Plant::guard) ? 0s : hold),
      view_(view),
      runs_(runs),
      objects_(objects),
      evidence_(hubs, hold_ > 0s ? std::move(memory.traces) : Traces()),
      holds_(hold_ > 0s ? std::move(memory.ledger) : Ledger()),
      promoted_(hold_ > 0s ? memory.promoted : WriteStamp()),
      inherited_(hold_ > 0s ? std::move(memory.inherited) : std::set<ObjectId>()),
      left_at_(hubs) {}

void RollbackGuard::switched(std::optional<std::size_t> from, std::optional<WriteStamp> promoted, bool ends_pin,
                             MonoTime now) {
  if (hold_ == 0s) return;
  evidence_.switched();
  holds_ = Holds({});
  in_force_.clear();
  promoted_ = promoted;
  // After a pin the agent returns to a hub that was promoted long ago. What it had before the pin is no news.
  if (promoted_ && ends_pin) promoted_->raise_to(left_at_[*objects_.followed()]);
  inherited_.reset();
  list_inherited_at_ = now + time_to_catch_up;
  for (auto& [key, state] : objects_.entries()) {
    state.caught_up = false;
    state.unwritten.reset();
    for (HubDesired& each : state.desired) {
      each.dating.is_undated = false;
      if (each.hub == from && key.side == Side::worker) left_at_[each.hub].raise_to(each.dating.edited);
    }
  }
}

void RollbackGuard::date_switch(WriteStamp promoted) {
  promoted_ = promoted;
  changes_.progressed = true;
  for (Entry& entry : objects_.entries()) objects_.mark_dirty(entry);
}

void RollbackGuard::inherit(Entry& entry) {
  if (hold_ == 0s || entry.first.side != Side::worker) return;
  entry.second.caught_up = false;
  if (inherited_) changes_.decided |= inherited_->insert(key_id(entry)).second;
}

bool RollbackGuard::is_inherited(const Entry& entry) const {
  if (entry.second.caught_up || !is_of_concern(entry)) return false;
  if (!inherited_) return true;
  if (inherited_->empty() && evidence_.traces().empty()) return false;
  const ObjectId key = key_id(entry);
  return inherited_->contains(key) || evidence_.is_inherited(key);
}

bool RollbackGuard::would_hold(const Entry& entry, std::size_t hub) const {
  const HubDesired* winner = entry.second.winner(hub);
  if (hold_ == 0s || winner == nullptr || winner->object->mode == Mode::edited) return false;
  return evidence_.is_older(entry, hub) && (entry.second.live || !runs_.has_run(*winner->object));
}

bool RollbackGuard::is_rollback(const Entry& entry) const {
  if (!is_inherited(entry) || !would_hold(entry, *objects_.followed())) return false;
  const HubDesired& winner = *objects_.winner(entry);
  if (!is_after_promotion(winner.dating) || is_planted(Plant::promotion)) return true;
  // In a list, a write that changed nothing of ours looks like any other. But the same edition is no change.
  return !winner.dating.seen_to_change && holds_.find(hold_id(winner)) != nullptr;
}

bool RollbackGuard::note(Entry& entry, MonoTime now) {
  ObjectState& state = entry.second;
  if (hold_ == 0s || entry.first.side != Side::worker) state.unwritten.reset();
  if (hold_ == 0s || !objects_.followed() || !is_of_concern(entry)) return false;

  const HubDesired* winner = objects_.winner(entry);
  if (!state.live && evidence_.was_going_at_switch(entry)) state.caught_up = false;
  // The hubs can agree at a switch only because the watch is behind, and then its late events lead back.
  if (winner != nullptr && state.caught_up && winner->dating.seen_to_change && !is_after_promotion(winner->dating) &&
      evidence_.is_older(entry, *objects_.followed())) {
    inherit(entry);
  }
  if (state.orphan && state.orphan->cause() != Orphan::Cause::disowned && is_to_be_disowned(entry)) {
    state.orphan = std::make_unique<Orphan>(Orphan::Cause::disowned);
  }
  const bool was_inherited = is_inherited(entry);
  if (winner != nullptr && state.standing() != nullptr && state.live->owned &&
      is_sure_winner(view_, entry.first, *winner->object)) {
    state.caught_up |= state.live->applied == winner->object->digest || winner->object->mode == Mode::create_only;
  }
  const bool is_held = is_rollback(entry);
  if (is_held) {
    const ObjectId id = hold_id(*winner);
    if (holds_.find(id) == nullptr) holds_.hold(id, Reason::rollback, now);
    in_force_.insert(id);
  }
  // A watch that is behind can show a deletion from before the promotion. The old hub may have undone it since.
  if (was_inherited && state.orphan && state.orphan->cause() == Orphan::Cause::deleted &&
      !is_after_promotion(state.orphan->source.deleted)) {
    state.orphan->forget_deletion();
  }

  if (entry.first.subresource.empty()) {
    evidence_.note_object(objects_, entry, is_inherited(entry));
  } else {
    note_edit(entry, is_held);
  }
  // A trace names no hub. An old hub that comes to mirror the followed one's older content must not end the hold.
  if (!is_inherited(entry)) evidence_.note_reverts(objects_, entry);
  evidence_.keep_within_bound(objects_);
  // Rationed, or a busy status would keep the gate shut.
  if (evidence_.take_urgency() && now >= urgent_store_at_) {
    urgent_store_at_ = now + urgent_store_spacing;
    changes_.decided = true;
  }
  if (state.caught_up && inherited_ && !inherited_->empty())
    changes_.progressed |= inherited_->erase(key_id(entry)) > 0;
  return !is_idle() && (was_inherited || (winner != nullptr && winner->object->with_companions));
}

// A patch or a status is not watched, so it counts as the worker's from the moment when it may be written.
void RollbackGuard::note_edit(Entry& entry, bool is_held) {
  const HubDesired* winner = objects_.winner(entry);
  if (winner == nullptr) {
    const auto& caches = view_.caches.of_hub(*objects_.followed());
    const auto is_complete = [](const table::RuleCache& cache) {
      return cache.state.whole() && !cache.failures.incomplete;
    };
    if (!is_inherited(entry) && std::ranges::all_of(caches, is_complete)) evidence_.note_edit(objects_, entry);
    return;
  }
  if (!winner->object->is_guarded() || !view_.cache_of(winner->object->rule).state.whole()) return;
  if (is_held && holds_.find(hold_id(*winner))->holds()) return;
  // The worker may only seem to have this older content, because its watch has yet to show the last write.
  if (winner->object->mode == Mode::edited && is_inherited(entry) && !is_after_promotion(winner->dating) &&
      evidence_.is_older(entry, *objects_.followed())) {
    return;
  }
  entry.second.caught_up = true;
  evidence_.note_edit(objects_, entry);
}

// That is noted by the object's uid too, so that it outlasts a change of the source.
void RollbackGuard::disown(const Entry& entry, ObjectId hold) {
  holds_.disown(hold);
  holds_.disown(object_id(entry.second.live->uid));
}

void RollbackGuard::disowned(const Entry& entry, const std::string& uid) {
  if (const HubDesired* winner = objects_.winner(entry)) holds_.cancel(hold_id(*winner));
  holds_.cancel(object_id(uid));
}

bool RollbackGuard::is_to_be_disowned(const Entry& entry) const {
  return !holds_.empty() && entry.second.live && holds_.find(object_id(entry.second.live->uid)) != nullptr;
}

RollbackGuard::Finding RollbackGuard::find(const Entry& entry) const {
  const HubDesired* winner = objects_.winner(entry);
  if (holds_.empty() || winner == nullptr || entry.first.side != Side::worker) return {};
  if (is_to_be_disowned(entry)) {
    const ObjectId id = holds_.find(hold_id(*winner)) != nullptr ? hold_id(*winner) : object_id(entry.second.live->uid);
    return {id, holds_.find(object_id(entry.second.live->uid))};
  }
  if (!winner->object->with_companions && !is_inherited(entry)) return {};
  const ObjectId id = hold_id(*winner);
  const Hold* hold = holds_.find(id);
  if (hold == nullptr) return {};
  if (is_rollback(entry)) return {id, hold};
  return winner->object->with_companions && in_force_.contains(id) ? Finding{id, hold, true} : Finding{};
}

apply::Lineage RollbackGuard::lineage_for(const Entry& entry) const {
  if (hold_ == 0s || entry.first.side != Side::worker || !entry.first.subresource.empty()) return {};
  return evidence_.lineage_for(objects_, entry, is_inherited(entry));
}

std::optional<MonoTime> RollbackGuard::review(bool following, const std::function<bool(const Entry&)>& is_pending,
                                              MonoTime now) {
  if (is_idle()) return std::nullopt;
  std::optional<MonoTime> again;
  const auto review_by = [&](MonoTime when) { again = std::min(again.value_or(when), when); };
  std::set<ObjectId> in_force;
  bool has_ended_some = false;
  for (const Entry& entry : objects_.entries()) {
    const Finding finding = find(entry);
    if (finding.hold == nullptr) continue;
    // An approval lasts until the last companion is written.
    if (finding.by_companion && (finding.hold->holds() || !is_pending(entry))) continue;
    in_force.insert(finding.id);
    if (is_to_be_disowned(entry)) in_force.insert(object_id(entry.second.live->uid));
    if (!finding.hold->holds()) continue;
    const bool running = following && view_.cache_of(objects_.winner(entry)->object->rule).state.watching();
    const Duration left = hold_ - holds_.count(finding.id, running, timer_step(hold_), now);
    if (running && left > 0s) review_by(now + std::min(left, timer_step(hold_)));
    if (running && left <= 0s) has_ended_some |= holds_.approve(finding.id);
  }
  for (const ObjectId id : in_force_) {
    if (!in_force.contains(id)) holds_.count(id, false, timer_step(hold_), now);
  }
  if (has_ended_some || in_force != in_force_) {
    for (Entry& entry : objects_.entries()) {
      const HubDesired* winner = objects_.winner(entry);
      if (winner != nullptr && (winner->object->with_companions || !entry.second.caught_up)) objects_.mark_dirty(entry);
    }
  }
  in_force_ = std::move(in_force);

  if (has_seen_every_object(view_)) holds_.keep_only({in_force_.begin(), in_force_.end()});
  if (now < list_inherited_at_) review_by(list_inherited_at_);
  if (now >= list_inherited_at_ && has_seen_every_object(view_, table::Lists::whole_or_failing)) list_inherited();
  return again;
}

void RollbackGuard::list_inherited() {
  std::set<ObjectId> inherited;
  for (const Entry& entry : objects_.entries()) {
    if (entry.second.live && entry.second.live->owned && is_inherited(entry)) inherited.insert(key_id(entry));
  }
  changes_.progressed |= inherited != inherited_;
  inherited_ = std::move(inherited);
}

Holds::Changes RollbackGuard::take_changes() {
  Holds::Changes changes = std::exchange(changes_, {});
  changes |= holds_.take_changes();
  changes |= evidence_.take_changes();
  return changes;
}

}  // namespace hubtether::holds
