#include "hubtether/holds/rollback_guard.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "hubtether/core/planted.h"

namespace hubtether::holds {
namespace {

using table::Departure, table::History;
using Rank = Revisions::Rank;

const DesiredObject* wanted_by(const Entry& entry, std::size_t hub) {
  const HubDesired* winner = entry.second.winner(hub);
  return winner != nullptr ? winner->object.get() : nullptr;
}

Content content_of(const DesiredObject* desired) { return desired != nullptr ? desired->content : Content(); }

// A patch or a status, which no watch shows.
bool is_edit(const Entry& entry) { return !entry.first.subresource.empty(); }

ObjectId id_with_content(const Entry& entry) {
  return key_id(entry) ^ std::bit_cast<ObjectId>(entry.second.history.content.id);
}

table::HubSet all_of(std::size_t hubs) { return {(1ULL << hubs) - 1}; }

// Every hub wants the content that the guard knows the worker to have. Only a proof can then tell it anything new.
bool is_agreed(const ObjectState& state) {
  const History& history = state.history;
  if (!state.settled || !history.is_loaded || history.was_left || history.behind_gap.any()) return false;
  return history.content.id == state.desired.front().object->content.id && history.content.id != no_content;
}

bool is_listed(const CacheState& state) { return state.whole() || state.not_served(); }

}  // namespace

ObjectId rollback_hold_id(const DesiredObject& desired) {
  const ContentId& id = desired.content.id;
  return object_id(
      fmt::format("{} {} {}", desired.key.str(), desired.key.subresource, std::string_view(id.data(), id.size())));
}

RollbackGuard::RollbackGuard(std::size_t hubs, GuardMemory memory, const table::View& view, const JobRuns& runs,
                             table::ObjectTable& objects, Holds& holds)
    : hubs_(hubs),
      view_(view),
      runs_(runs),
      objects_(objects),
      holds_(holds),
      evidence_(objects, hubs, is_off() ? Tombstones() : std::move(memory.tombstones)),
      revisions_(view, std::move(memory.apps), !is_off()),
      behind_(is_off() ? std::set<ObjectId>() : std::move(memory.behind)),
      differing_(std::move(memory.differing)),
      outdated_(std::move(memory.outdated)),
      proof_wanted_(view.rules.size()) {}

void RollbackGuard::start_afresh(Occasion occasion) {
  if (is_off()) return;
  was_standby_ = occasion == Occasion::switched || (was_standby_ && !behind_);
  behind_.reset();
  revisions_.start_afresh();
  changes_.progressed = true;  // it is stored in one write with its cause
  afresh_at_ = objects_.next_sequence();
  after_switch_ |= occasion == Occasion::switched;
  std::ranges::fill(proof_wanted_, afresh_at_);
  const table::HubSet keeps_its_standing(occasion == Occasion::switched ? 1ULL << *objects_.followed() : 0);
  for (Entry& entry : objects_.entries()) {
    History& history = entry.second.history;
    if (history.was_left) evidence_.add_older(entry, history.content);
    history.caught_up = history.is_current = false;
    history.caught_up_as_standby &= keeps_its_standing;
    history.sent.reset();
    const bool agrees = is_agreed(entry.second);
    if (!agrees) objects_.mark_dirty(entry);
    if (occasion != Occasion::switched) continue;
    history.listed.reset();
    history.was_left = false;
    history.was_compared = agrees || is_held_back(entry);
  }
}

void RollbackGuard::restored(std::size_t hub) {
  if (objects_.followed().value_or(hub) == hub) return start_afresh(Occasion::same_hub);
  for (Entry& entry : objects_.entries()) {
    entry.second.history.caught_up_as_standby.reset(hub);
    objects_.mark_dirty(entry);
  }
}

void RollbackGuard::set_activity(Activity activity) {
  activity_ = activity;
  look_again();
  note_revisions();
}

bool RollbackGuard::note_revisions() {
  const bool has_changed = revisions_.update(activity_, afresh_at_, objects_.next_sequence());
  for (const auto& [id, app] : revisions_.apps()) {
    if (app.lower > 0) proof_wanted_[id.first] = std::max(proof_wanted_[id.first], app.lower_seen_at);
  }
  if (has_changed) revisions_changed();
  return has_changed;
}

void RollbackGuard::revisions_changed() {
  changes_.decided = true;
  for (Entry& entry : objects_.entries()) {
    const DesiredObject* wanted = objects_.wanted(entry);
    if (wanted != nullptr ? wanted->revision > 0 : entry.second.live.has_value()) objects_.mark_dirty(entry);
  }
}

Rank RollbackGuard::rank(const Entry& entry, std::size_t hub) const {
  return is_planted(Plant::revision) ? Rank::undecided : revisions_.rank(entry, hub);
}

void RollbackGuard::settle_revisions() {
  if (revisions_.is_idle() || !has_any_proof() || !has_seen_every_object(view_, table::Lists::whole_or_failing)) return;
  const std::size_t hub = *objects_.followed();
  std::map<Revisions::AppId, Revisions::Tally> tallies;
  for (const Entry& entry : objects_.entries()) {
    const auto app = revisions_.app_of(entry, hub);
    const DesiredObject* wanted = objects_.wanted(entry);
    const LiveObject* live = entry.second.standing();
    if (!app || !revisions_.apps().contains(*app) || (wanted == nullptr && (live == nullptr || live->keep))) continue;
    Revisions::Tally& tally = tallies[*app];
    tally.is_on_worker |= live != nullptr;
    if (wanted != nullptr ? !would_hold(entry, hub) : !is_behind(entry)) continue;
    const Hold* hold =
        holds_.find(wanted != nullptr ? rollback_hold_id(*wanted) : prune_hold_id(view_.rules[app->first], *live));
    (hold != nullptr && !hold->holds() ? tally.was_decided : tally.is_held) = true;
  }
  if (!revisions_.settle(tallies, afresh_at_)) return;
  note_revisions();
  revisions_changed();
}

bool RollbackGuard::has_any_proof() const {
  for (std::size_t rule = 0; objects_.followed() && rule < view_.rules.size(); ++rule) {
    if (view_.rules[rule].syncs_objects && view_.cache_of(rule).proven >= afresh_at_) return true;
  }
  return false;
}

void RollbackGuard::look_again() {
  const auto look_at = [this](Entry& entry) {
    const History& history = entry.second.history;
    const bool is_done = history.caught_up && history.content.id == content_of(objects_.wanted(entry)).id;
    if (!is_done && is_watched_over(entry)) objects_.mark_dirty(entry);
  };
  if (has_any_proof()) {
    for (Entry& entry : objects_.entries()) look_at(entry);
  } else {
    for (Entry* entry : objects_.unsettled()) look_at(*entry);
  }
}

bool RollbackGuard::is_watched_over(const Entry& entry) const {
  const ObjectState& state = entry.second;
  if (is_off() || !objects_.followed() || entry.first.side != Side::worker || objects_.lacks_key(entry)) return false;
  if (const DesiredObject* wanted = objects_.wanted(entry)) return wanted->content.id != no_content;
  return !state.desired.empty() || state.history.content.id != no_content || state.history.departures ||
         (state.live && state.live->owned);
}

bool RollbackGuard::is_behind(const Entry& entry) const {
  const Rank by_number = objects_.followed() ? rank(entry, *objects_.followed()) : Rank::undecided;
  if (by_number != Rank::undecided) return by_number == Rank::lower;
  if (entry.second.history.caught_up || entry.first.side != Side::worker) return false;
  return !behind_ || (!behind_->empty() && behind_->contains(key_id(entry)));
}

bool RollbackGuard::would_hold(const Entry& entry, std::size_t hub) const {
  const DesiredObject* wanted = wanted_by(entry, hub);
  if (is_off() || wanted == nullptr || wanted->mode == Mode::edited) return false;
  const History& history = entry.second.history;
  const Rank by_number = rank(entry, hub);
  const bool has_caught_up = history.caught_up_as_standby[hub] || (hub == objects_.followed() && !is_behind(entry));
  const bool is_older = by_number == Rank::undecided ? !has_caught_up && evidence_.is_older(entry, *wanted)
                                                     : by_number == Rank::lower && wanted->is_guarded() &&
                                                           wanted->content.id != history.content.id;
  return is_older && (entry.second.live || !runs_.has_run(*wanted));
}

// The followed hub has older content for it, or none. No proof is needed: an edit may come before that does.
bool RollbackGuard::is_held_back(const Entry& entry) const {
  if (objects_.wanted(entry) != nullptr) return would_hold(entry, *objects_.followed());
  return is_behind(entry) && !entry.second.history.caught_up_as_standby[*objects_.followed()] && is_current(entry, 0);
}

// Whether every rule that could decide what the followed hub wants has a copy from after `since`.
bool RollbackGuard::is_current(const Entry& entry, Sequence since) const {
  const DesiredObject* wanted = objects_.wanted(entry);
  for (std::size_t rule = 0; rule < (wanted != nullptr ? wanted->rule + 1 : view_.rules.size()); ++rule) {
    if (!view_.rules[rule].syncs_objects || !view_.rules[rule].may_own(entry.first)) continue;
    const table::RuleCache& cache = view_.cache_of(rule);
    if (!is_listed(cache.state) || cache.proven < since) return false;
    if (wanted == nullptr && (cache.failures.incomplete || cache.failures.blind)) return false;
  }
  return true;
}

// The same, and it asks for the proofs that are missing.
bool RollbackGuard::prove(const Entry& entry, Sequence since) {
  for (std::size_t rule = 0; rule < view_.rules.size(); ++rule) {
    if (since > proof_wanted_[rule] && view_.rules[rule].may_own(entry.first)) proof_wanted_[rule] = since;
  }
  return is_current(entry, since);
}

bool RollbackGuard::is_comparable(const Entry& entry) const {
  if (is_edit(entry)) return objects_.wanted(entry) != nullptr || is_current(entry, 0);
  const auto* target = view_.caches.target_of(entry.first);
  return target != nullptr && target->second.state.whole();
}

bool RollbackGuard::note(Entry& entry, bool is_being_written, MonoTime now) {
  History& history = entry.second.history;
  const bool is_concern = is_watched_over(entry);
  const std::vector<Departure> departures =
      history.departures ? std::move(*history.departures) : std::vector<Departure>();
  history.departures.reset();
  if (!is_concern) return false;

  const bool was_behind = is_behind(entry), can_compare = !is_being_written && is_comparable(entry);
  evidence_.recognise(entry);
  if (can_compare) note_worker(entry);
  for (const Departure& left : departures) {
    if (left.hub != objects_.followed()) continue;
    history.was_left |= left.content.id == history.content.id;
    history.was_compared |= history.was_left;
    if (left.content.id != history.content.id) evidence_.add_older(entry, left.content);
  }
  // Else the write that replaces it says so in a moment.
  if (history.was_left && activity_ == Activity::stopped) evidence_.add_older(entry, history.content);
  evidence_.keep_within_bound();
  if (!can_compare) return was_behind;

  note_followed_hub(entry, departures);
  note_standbys(entry, departures);
  const ObjectId hold = would_hold(entry, *objects_.followed()) ? rollback_hold_id(*objects_.wanted(entry)) : 0;
  if (history.hold != hold) holds_.forget(history.hold);
  if (hold != 0 && holds_.find(hold) == nullptr) holds_.hold(hold, Hold::Reason::rollback, now);
  history.hold = hold;
  write_ahead(entry);
  return was_behind || hold != 0 || !revisions_.is_idle();
}

// What the worker has: by the object's marks, or else by its tombstone.
void RollbackGuard::note_worker(Entry& entry) {
  History& history = entry.second.history;
  const LiveObject* live = entry.second.standing();
  const bool is_marked = live != nullptr && live->owned && live->applied != Digest{};
  const Content marked = is_marked ? Content{apply::content_id(live->applied), live->essence} : Content();
  if (!history.is_loaded) {
    const Tombstone* tombstone = evidence_.find(entry);
    history.content = is_marked || tombstone == nullptr ? marked : Content{tombstone->current};
    if (tombstone != nullptr && tombstone->has_gap)
      history.behind_gap = all_of(hubs_).set(*objects_.followed(), was_standby_ && is_behind(entry));
    // A status may be written before it is stored. So one that is not what was stored may be from just before a crash.
    const DesiredObject* wanted = objects_.wanted(entry);
    if (wanted != nullptr && wanted->mode == Mode::edit && wanted->content.id == history.content.id &&
        is_behind(entry)) {
      evidence_.add_older(entry, wanted->content);
      history.content = {};
    }
    if (const auto stored = outdated_.extract(id_with_content(entry))) history.revision = stored.mapped();
    history.is_loaded = true;
  }

  const auto marks_before = std::exchange(history.marks, is_marked ? live->extra : nullptr);
  const bool was_marked = std::exchange(history.is_marked, is_marked);
  if (marks_before && (!is_marked || live->details().replaced.empty()))
    evidence_.add_older(entry, marks_before->replaced);
  if (is_marked && marked.id != history.content.id) note_new_content(entry, marked);
  if (was_marked && !is_marked && history.was_pruned) note_new_content(entry, {});
  for (const HubDesired& each : entry.second.desired) {
    if (each.object->content.id == history.content.id) history.content = each.object->content;
  }
}

void RollbackGuard::note_new_content(Entry& entry, const Content& content) {
  History& history = entry.second.history;
  if (history.was_left) evidence_.add_older(entry, history.content);  // the write may have left before that was known
  history.content = content;
  history.revision = 0;
  const Content wanted = content_of(objects_.wanted(entry));
  if (history.is_marked && wanted.is_like(content)) evidence_.note_return_of(entry, content.essence);
  const bool is_hubs_doing = history.sent == content.id || wanted.id == content.id;
  history.was_compared |= is_hubs_doing;
  history.caught_up_as_standby &= table::HubSet().set(*objects_.followed(), is_hubs_doing);
  history.was_left = history.was_pruned = false;
  changes_.progressed = true;  // with the hub's latest versions, by which a restore is noticed after a restart
  if (is_hubs_doing) return;
  history.caught_up = false;  // such as after a late write for the hub before
  if (behind_) changes_.decided |= behind_->insert(key_id(entry)).second;
}

void RollbackGuard::wrote(Entry& entry, const Content& content, bool for_followed_hub) {
  History& history = entry.second.history;
  if (for_followed_hub) history.sent = content.id;
  history.was_pruned = content.id == no_content;
  if (is_edit(entry) && is_watched_over(entry) && content.id != history.content.id) note_new_content(entry, content);
}

void RollbackGuard::disowned(Entry& entry) {
  entry.second.history = {};
  evidence_.erase(entry);
}

void RollbackGuard::note_followed_hub(Entry& entry, const std::vector<Departure>& departures) {
  History& history = entry.second.history;
  const std::size_t hub = *objects_.followed();
  const DesiredObject* wanted = objects_.wanted(entry);
  const bool had_caught_up = history.caught_up_as_standby[hub];
  bool catches_up = std::ranges::any_of(departures, [&](const Departure& left) {
    return left.hub == hub && left.watched &&
           (had_caught_up || (history.is_current && left.content.id == history.content.id));
  });

  // A source that has gone may have moved, and the watch that shows where may be late.
  history.is_current = prove(entry, std::max(afresh_at_, is_behind(entry) ? entry.second.removed : 0));
  // Whatever it had until now, it had as a standby.
  if (history.behind_gap[hub] && !content_of(wanted).is_like(history.content))
    evidence_.add_older(entry, content_of(wanted));
  if (history.is_current) history.behind_gap.reset(hub);
  if (history.is_current && wanted == nullptr) note_absence(entry);

  const bool is_older = wanted != nullptr && evidence_.is_older(entry, *wanted);
  // The worker has it already, unless it only seems so because its watch is late.
  if (wanted != nullptr && wanted->mode == Mode::edited && wanted->content.id != history.content.id &&
      (!is_older || had_caught_up || !is_behind(entry))) {
    evidence_.add_older(entry, replaced_by_hub(entry));
    note_new_content(entry, wanted->content);
  }
  const bool is_equal = content_of(wanted).id == history.content.id;
  const bool is_not_older = wanted != nullptr && (had_caught_up || (wanted->is_guarded() && !is_older));
  catches_up |= history.is_current && (is_equal || is_not_older);
  // A higher revision is not held, but it may have been withdrawn behind a late watch.
  const Rank by_number = rank(entry, hub);
  catches_up =
      by_number == Rank::undecided ? catches_up || !is_behind(entry) : by_number == Rank::higher && history.is_current;
  if (catches_up && !is_planted(Plant::clinging)) {
    history.caught_up = true;
    if (behind_ && !behind_->empty()) changes_.progressed |= behind_->erase(key_id(entry)) > 0;
  }
  if (history.is_current) history.caught_up_as_standby.reset(hub);

  if (is_equal && wanted != nullptr && revisions_.has_taken(*wanted)) {
    const auto& live = entry.second.live;
    history.revision = live && live->source == apply::source_id(wanted->source) ? wanted->revision : 0;
  }
  // From the next fresh start on, it would count as having its application's revision.
  if (!is_equal && history.revision == 0 && rank(entry, hub) == Rank::higher) {
    history.revision = revisions_.installed(entry, hub);
    changes_.progressed = true;
  }

  // With other labels it is still older. And if the hub has come back, a standby may be anywhere along its way.
  if (is_older) evidence_.add_older(entry, wanted->content);
  if (is_equal && history.was_left) {
    evidence_.add_older(entry, Content{history.content.id});
    history.caught_up_as_standby.reset();
    history.was_left = false;
  }
  history.was_compared |= is_equal || is_held_back(entry);
  if (is_equal || history.listed == history.content.id || (history.is_current && !history.caught_up))
    history.listed.reset();
}

// An object may go without a prune, and is deleted once the followed hub does not want it either. A patch or a status
// stays in effect when its source goes, so for those that must be proven.
void RollbackGuard::note_absence(Entry& entry) {
  const ObjectState& state = entry.second;
  if (state.history.content.id == no_content || state.history.is_marked || activity_ == Activity::stopped) return;
  if (is_edit(entry) && is_behind(entry)) return;
  if (is_edit(entry) && !prove(entry, state.removed)) return;
  evidence_.add_older(entry, replaced_by_hub(entry));
  note_new_content(entry, {});
}

void RollbackGuard::note_standbys(Entry& entry, const std::vector<Departure>& departures) {
  History& history = entry.second.history;
  const Content next = content_of(objects_.wanted(entry)), has = history.content;
  if (history.listed && objects_.believes_deletions() && has.id != next.id && is_current(entry, 0) &&
      has.id != no_content && !is_held_back(entry) && !merely_differs(entry)) {
    history.behind_gap = all_of(hubs_).reset(*objects_.followed());
    history.listed.reset();
  }
  // While the followed hub is behind, a standby may come to copy it.
  const bool counts =
      has.id != no_content && history.caught_up && (!evidence_.has_had_before(entry) || is_planted(Plant::replay));
  for (std::size_t hub = 0; hub < hubs_; ++hub) {
    if (hub == objects_.followed()) continue;
    const DesiredObject* wanted = wanted_by(entry, hub);
    const auto left_it = [&](const Departure& left) {
      return left.hub == hub && left.watched && left.content.id == has.id;
    };
    const bool wants_it =
        wanted != nullptr && wanted->content.id == has.id && view_.caches.of_hub(hub)[wanted->rule].state.whole();
    if (counts && (wants_it || std::ranges::any_of(departures, left_it))) history.caught_up_as_standby.set(hub);
    if (!history.behind_gap[hub]) continue;
    // A standby that lacks the source may have yet to get it, unless it was seen to have it.
    const bool has_passed =
        content_of(wanted).is_like(next) && (wanted != nullptr || history.caught_up_as_standby[hub]);
    history.behind_gap[hub] = !has_passed;
    if (!has_passed && !content_of(wanted).is_like(has)) evidence_.add_older(entry, content_of(wanted));
  }
}

// A write of an object carries its own evidence. For a prune and an edit the tombstone must have it first.
void RollbackGuard::write_ahead(Entry& entry) {
  const ObjectState& state = entry.second;
  const DesiredObject* wanted = objects_.wanted(entry);
  const bool is_pruned = wanted == nullptr && state.history.is_marked && state.orphan &&
                         state.orphan->stage() == Orphan::Stage::proven && !holds_.is_disowned(state.live->uid);
  const Hold* hold = state.history.hold != 0 ? holds_.find(state.history.hold) : nullptr;
  const bool is_edited = is_edit(entry) && wanted != nullptr && wanted->mode != Mode::edited &&
                         wanted->content.id != state.history.content.id && activity_ != Activity::stopped &&
                         (hold == nullptr || !hold->holds());
  if (is_pruned) evidence_.add_older(entry, state.live->details().replaced);  // the prune takes the marks along
  const bool was_known = is_edited && evidence_.has_had_before(entry);
  if (is_pruned || is_edited) evidence_.add_older(entry, replaced_by_hub(entry));
  const ContentId current = is_pruned || is_edited ? content_of(wanted).id : state.history.content.id;
  const bool has_changed = evidence_.settle(entry, current, state.history.behind_gap.any());
  // A status waits once for each write, and not for each change, or a busy one would keep the gate shut.
  const bool waits =
      state.history.content.id != no_content && !(was_known && entry.first.subresource == rules::status_subresource);
  changes_.decided |= has_changed && (is_pruned || (is_edited && waits));
}

bool RollbackGuard::merely_differs(const Entry& entry) const {
  return !entry.second.history.was_compared && (after_switch_ || differing_.contains(id_with_content(entry)));
}

// The worker's content, if what the followed hub wants makes it older. A switch or an approval does not: the hubs
// merely differ.
Content RollbackGuard::replaced_by_hub(const Entry& entry) const {
  const bool is_approved =
      objects_.wanted(entry) != nullptr ? would_hold(entry, *objects_.followed()) : is_behind(entry);
  if ((is_approved && !entry.second.history.was_left) || merely_differs(entry)) return {};
  return entry.second.history.content;
}

Lineage RollbackGuard::lineage_for(const Entry& entry) const {
  if (!is_watched_over(entry) || is_edit(entry)) return {};
  return evidence_.lineage_for(entry, *objects_.wanted(entry), replaced_by_hub(entry));
}

bool RollbackGuard::needs(const Entry& entry) const {
  const History& history = entry.second.history;
  return history.content.id != no_content || ((!behind_ || is_behind(entry)) && evidence_.find(entry) != nullptr);
}

Sequence RollbackGuard::proof_wanted(std::size_t rule) const {
  const bool is_wanted =
      objects_.followed() && view_.rules[rule].syncs_objects && view_.cache_of(rule).proven < proof_wanted_[rule];
  return is_wanted ? proof_wanted_[rule] : 0;
}

std::optional<MonoTime> RollbackGuard::review(std::vector<ObjectId>& ids, MonoTime now) {
  if (is_idle()) return std::nullopt;
  std::optional<MonoTime> again;
  for (Entry* each : objects_.unsettled()) {
    Entry& entry = *each;
    if (!would_hold(entry, *objects_.followed())) continue;
    const DesiredObject& wanted = *objects_.wanted(entry);
    const ObjectId id = ids.emplace_back(rollback_hold_id(wanted));
    const bool running = activity_ == Activity::following && view_.cache_of(wanted.rule).state.watching();
    const auto left = holds_.count(id, running, now);
    if (!left || !running) continue;
    again = std::min(again.value_or(MonoTime::max()), now + *left);
    if (*left > 0s) continue;
    holds_.decide(id, Hold::Reason::approved);
    holds_.lapsed(entry.first.str());
    objects_.mark_dirty(entry);
  }
  settle_revisions();
  list_behind();
  return again;
}

std::set<ObjectId> RollbackGuard::remembered_behind() const {
  std::set<ObjectId> behind;
  for (const auto& [key, tombstone] : evidence_.tombstones()) {
    if (tombstone.current != no_content && (!behind_ || behind_->contains(key))) behind.insert(key);
  }
  return behind;
}

// Once every object has been compared, only those that are left need be stored. On one that neither the hub nor the
// worker has, the hub has caught up.
void RollbackGuard::list_behind() {
  for (std::size_t rule = 0; rule < view_.rules.size(); ++rule) {
    const table::SourceFailures& failures = view_.cache_of(rule).failures;
    if (proof_wanted(rule) > 0 || (view_.rules[rule].syncs_objects && (failures.incomplete || failures.blind))) return;
  }
  if (!has_seen_every_object(view_)) return;
  std::set<ObjectId> behind = remembered_behind();
  for (Entry& entry : objects_.entries()) {
    const ObjectState& state = entry.second;
    const bool is_there = objects_.wanted(entry) != nullptr || (state.live && state.live->owned);
    if (state.history.caught_up && !behind.empty()) behind.erase(key_id(entry));
    if (is_there && is_behind(entry) && (is_watched_over(entry) || objects_.lacks_key(entry)))
      behind.insert(key_id(entry));
    if (state.desired.empty() && !state.live && (!behind_ || state.history.content.id == no_content))
      objects_.mark_dirty(entry);
  }
  changes_.progressed |= behind != behind_;
  changes_.decided |= !behind_ && afresh_at_ == 0;  // or a crash after the first sync would look like a lost state
  behind_ = std::move(behind);
}

bool RollbackGuard::is_outdated(const Entry& entry) const {
  const History& history = entry.second.history;
  const DesiredObject* wanted = objects_.wanted(entry);
  if (history.revision == 0) return false;
  if (wanted != nullptr && wanted->content.id == history.content.id && revisions_.has_taken(*wanted)) return false;
  const auto id = revisions_.app_of(entry, *objects_.followed());
  const auto app = id ? revisions_.apps().find(*id) : revisions_.apps().end();
  return app == revisions_.apps().end() || history.revision < app->second.revision;
}

GuardMemory RollbackGuard::memory() const {
  GuardMemory memory{behind_, evidence_.tombstones(), has_seen_every_object(view_) ? std::set<ObjectId>() : differing_,
                     revisions_.memory()};
  if (!has_seen_every_object(view_)) memory.outdated = outdated_;
  const auto add_if_outdated = [&](const Entry& entry) {
    if (is_outdated(entry)) memory.outdated[id_with_content(entry)] = entry.second.history.revision;
  };
  const bool has_apps = !revisions_.apps().empty();  // else nothing settled is outdated
  if (has_apps) std::ranges::for_each(objects_.entries(), add_if_outdated);
  for (const Entry* entry : objects_.unsettled()) {
    if (!has_apps) add_if_outdated(*entry);
    if (entry->second.history.content.id != no_content && objects_.wanted(*entry) != nullptr &&
        merely_differs(*entry) && !would_hold(*entry, *objects_.followed()))
      memory.differing.insert(id_with_content(*entry));
  }
  return memory;
}

Holds::Changes RollbackGuard::take_changes() {
  changes_.progressed |= evidence_.take_change();
  return std::exchange(changes_, {});
}

}  // namespace hubtether::holds
