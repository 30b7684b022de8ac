#include "hubtether/table/object_table.h"

#include <algorithm>

#include "hubtether/apply/intent.h"
#include "hubtether/apply/managed_fields.h"
#include "hubtether/core/object.h"

namespace hubtether::table {
namespace {

using Cause = Orphan::Cause;

bool is_same_entry(const DesiredObject& one, const DesiredObject& other) {
  const auto fields = [](const DesiredObject& each) {
    return std::tie(each.digest, each.rule, each.source, each.mode, each.wave, each.adopt, each.version, each.layer,
                    each.policy, each.intent, each.revision);
  };
  return fields(one) == fields(other) && (one.policy.ignore.empty() || one.body == other.body);
}

// Whether this entry's source takes the place of one of the same name, whose deletion a watch showed.
bool replaces_source(const ObjectState& state, const HubDesired* previous, const DesiredObject& desired,
                     std::size_t uid) {
  const auto is_another = [&](std::size_t earlier) { return earlier != uid && earlier != 0 && uid != 0; };
  if (desired.keep) return false;
  if (previous != nullptr) return is_another(previous->source_uid) && !previous->object->keep;
  if (!state.orphan || !state.orphan->was_seen_to_go()) return false;
  const Orphan::Source& gone = state.orphan->source;
  return gone.rule == desired.rule && gone.id == apply::source_id(desired.source) && is_another(gone.uid);
}

auto find_desired(ObjectState& state, Origin origin, const std::string& source) {
  return std::ranges::find_if(state.desired, [&](const HubDesired& each) {
    return each.hub == origin.hub && each.object->rule == origin.rule && each.object->source == source;
  });
}

// If they are many, a pass over all is quicker than a sort.
template <typename AnEntry, typename Entries>
std::vector<AnEntry*> in_order(Entries& entries, const std::vector<Entry*>& unsettled) {
  std::vector<AnEntry*> sorted;
  if (unsettled.size() < entries.size() / 16) {
    sorted.assign(unsettled.begin(), unsettled.end());
    std::ranges::sort(sorted, {}, &Entry::first);
    return sorted;
  }
  for (AnEntry& entry : entries) {
    if (entry.second.unsettled_at) sorted.push_back(&entry);
  }
  return sorted;
}

}  // namespace

const HubDesired* ObjectState::winner(std::size_t hub) const {
  const HubDesired* best = nullptr;
  const auto beats = [](const DesiredObject& one, const DesiredObject& other) {
    return one.rule != other.rule ? one.rule < other.rule : outranks(one, other);
  };
  for (const HubDesired& each : desired) {
    if (each.hub == hub && (best == nullptr || beats(*each.object, *best->object))) best = &each;
  }
  return best;
}

Attempts& ObjectState::ensure_attempts() {
  if (!attempts) attempts = std::make_unique<Attempts>();
  return *attempts;
}

void ObjectTable::mark_dirty(Entry& entry) {
  ObjectState& state = entry.second;
  if (!state.dirty) changes_.dirty.push_back(&entry);
  state.dirty = true;
  if (state.settled && --(*state.settled)->second == 0) settled_.erase(*state.settled);
  state.settled.reset();
  if (state.unsettled_at) return;
  state.unsettled_at = static_cast<std::uint32_t>(unsettled_.size());
  unsettled_.push_back(&entry);
}

void ObjectTable::unlist(ObjectState& state) {
  if (!state.unsettled_at) return;
  unsettled_.back()->second.unsettled_at = state.unsettled_at;
  unsettled_[*state.unsettled_at] = unsettled_.back();
  unsettled_.pop_back();
  state.unsettled_at.reset();
}

void ObjectTable::settle(Entry& entry, SettledCounts::key_type counted_as) {
  ObjectState& state = entry.second;
  if (state.settled) return;
  unlist(state);
  state.settled = settled_.try_emplace(std::move(counted_as)).first;
  ++(*state.settled)->second;
}

void ObjectTable::erase(Entry& entry) {
  unlist(entry.second);
  entries_.erase(entries_.find(entry.first));
}

std::vector<Entry*> ObjectTable::unsettled() { return in_order<Entry>(entries_, unsettled_); }
std::vector<const Entry*> ObjectTable::unsettled() const { return in_order<const Entry>(entries_, unsettled_); }

ObjectTable::Changes ObjectTable::take_changes() {
  for (Entry* entry : changes_.dirty) entry->second.dirty = false;
  return std::exchange(changes_, {});
}

DesiredPtr ObjectTable::set_desired(std::size_t hub, DesiredObject desired, std::size_t uid, bool watched) {
  Entry& entry = *entries_.try_emplace(desired.key).first;
  ObjectState& state = entry.second;
  const Sequence now = next_sequence();
  const auto previous = find_desired(state, {hub, desired.rule}, desired.source);
  const bool is_new = previous == state.desired.end();
  const bool replaced = watched && hub == followed_ && believes_deletions_ &&
                        replaces_source(state, is_new ? nullptr : &*previous, desired, uid);
  state.replaced |= replaced;
  if (!is_new && !replaced && is_same_entry(*previous->object, desired)) {
    previous->source_uid = uid;
    previous->seen = now;
    return previous->object;
  }

  const bool has_new_content = is_new || previous->object->content.id != desired.content.id;
  if (has_new_content && !is_new) note_departure(state, *previous, watched);
  if (hub == followed_) {
    if (state.attempts && is_new) state.attempts->done.reset();
    if (state.attempts && (is_new || replaced || previous->object->digest != desired.digest ||
                           previous->object->policy != desired.policy))
      state.attempts->retry_at_once();
    if (state.orphan && state.live) changes_.wanted_again.push_back(state.live->uid);
    state.orphan.reset();
  }
  const auto twin =
      std::ranges::find_if(state.desired, [&](const HubDesired& each) { return is_same_entry(*each.object, desired); });
  DesiredPtr object =
      twin != state.desired.end() ? twin->object : std::make_shared<const DesiredObject>(std::move(desired));
  (is_new ? state.desired.emplace_back() : *previous) = {hub, object, now, now, uid};
  if (hub == followed_ && has_new_content && !watched) state.history.listed = wanted(entry)->content.id;
  mark_dirty(entry);
  return object;
}

void ObjectTable::note_departure(ObjectState& state, const HubDesired& leaving, bool watched) const {
  const HubDesired* winner = state.winner(leaving.hub);  // another, if the object has moved to its source
  const apply::Content& content = leaving.object->content;
  if (!followed_ || content.id == apply::no_content || (winner != &leaving && content.is_like(winner->object->content)))
    return;
  auto& departures = state.history.departures;
  if (!departures) departures = std::make_unique<std::vector<Departure>>();
  departures->push_back({leaving.hub, content, watched && winner == &leaving});
}

const DesiredObject* ObjectTable::wanted(const Entry& entry) const {
  const HubDesired* found = winner(entry);
  return found != nullptr ? found->object.get() : nullptr;
}

bool ObjectTable::lacks_key(const Entry& entry) const {
  if (owner_.key_error.empty()) return false;
  const DesiredObject* desired = wanted(entry);
  if (desired != nullptr) return desired->secret && (rules::is_owned(desired->mode) || desired->is_guarded());
  return owner_.is_secret(entry.first, entry.second.live ? entry.second.live->rule : "");
}

void ObjectTable::remove_desired(Origin origin, const Key& key, const std::string& source, Cause cause) {
  const auto entry = entries_.find(key);
  if (entry == entries_.end()) return;
  ObjectState& state = entry->second;
  const auto found = find_desired(state, origin, source);
  if (found == state.desired.end()) return;
  const bool watched = cause != Cause::missing && cause != Cause::disowned;
  // What a hub deletes once it no longer speaks for this worker says nothing about the worker's objects.
  const bool is_believed = origin.hub != followed_ || believes_deletions_;
  if (is_believed && cause != Cause::disowned && found->object->mode != Mode::frozen)
    note_departure(state, *found, watched);
  const DesiredPtr last = std::move(found->object);
  const std::size_t source_uid = found->source_uid;
  state.desired.erase(found);
  mark_dirty(*entry);
  if (origin.hub != followed_) return;
  state.removed = next_sequence();  // another source may win now, and that is news from the hub
  if (cause == Cause::missing || !is_believed) state.history.listed = apply::no_content;
  if (!rules::is_owned(last->mode)) return;
  orphan(*entry, last->keep || last->mode == Mode::frozen ? Cause::disowned : cause);
  state.replaced = false;
  if (state.orphan) state.orphan->source = {origin.rule, apply::source_id(source), source_uid};
}

void ObjectTable::remove_unlisted(Origin origin, Sequence began) {
  std::vector<DesiredPtr> unlisted;
  for (const auto& [key, state] : entries_) {
    for (const HubDesired& each : state.desired) {
      if (each.hub == origin.hub && each.object->rule == origin.rule && each.seen < began) {
        unlisted.push_back(each.object);
      }
    }
  }
  for (const DesiredPtr& object : unlisted) remove_desired(origin, object->key, object->source, Cause::missing);
}

void ObjectTable::confirm_deletion(std::size_t hub, const Key& key) {
  const auto entry = entries_.find(key);
  if (hub != followed_ || entry == entries_.end() || !believes_deletions_) return;
  if (const auto& known = entry->second.orphan; !known || known->cause() == Cause::missing)
    orphan(*entry, Cause::deleted);
}

void ObjectTable::orphan(Entry& entry, Cause cause) {
  if (winner(entry) != nullptr) return;
  if (cause == Cause::replayed || (cause != Cause::disowned && !believes_deletions_)) cause = Cause::missing;
  entry.second.orphan = std::make_unique<Orphan>(cause);
  changes_.new_orphans.at(static_cast<std::size_t>(entry.first.side)) = true;
  mark_dirty(entry);
}

void ObjectTable::set_live(Side side, const Json& object, Sequence asked) {
  Entry& entry = *entries_.try_emplace(rules::key_of(side, object)).first;
  ObjectState& state = entry.second;
  state.seen = next_sequence();
  if (!state.latest.accept({version_of(object), false, asked}, state.seen)) return;
  if (asked > 0 || !state.live || state.live->version != version_of(object)) set_live(entry, object, nullptr);
}

void ObjectTable::set_answer(Entry& entry, const Json& object, const DesiredObject* meets, Sequence asked) {
  ObjectState& state = entry.second;
  if (!state.latest.accept({version_of(object), object.is_null(), asked}, next_sequence())) return;
  if (object.is_null()) return clear_live(entry);
  const bool is_known = state.live && state.live->version == version_of(object);
  if (!is_known || meets == nullptr || state.verified != meets->digest) set_live(entry, object, meets);
}

void ObjectTable::set_live(Entry& entry, const Json& object, const DesiredObject* meets) {
  ObjectState& state = entry.second;
  if (state.live && state.live->uid != uid_of(object)) clear_live(entry);
  const bool wanted = state.live && winner(entry) != nullptr;
  LiveObject live = apply::summarise(entry.first.side, object, owner_, wanted ? &*state.live : nullptr);

  const auto marked_as =
      std::ranges::find(state.desired, live.applied, [](const HubDesired& each) { return each.object->digest; });
  const DesiredObject* desired = meets;
  if (desired == nullptr && marked_as != state.desired.end()) desired = marked_as->object.get();
  if (desired != nullptr && apply::satisfies(object, *desired)) {
    state.verified = desired->digest;
    state.content = {};
  } else if (meets != nullptr) {
    state.verified = meets->digest;
    state.content = apply::content_digest(object, *meets);
  } else if (desired == nullptr || state.content == Digest{} ||
             state.content != apply::content_digest(object, *desired)) {
    if (state.verified != Digest{}) state.ensure_attempts().rival = apply::last_rival(object);
    state.verified = {};
  }
  if (state.verified != Digest{}) state.achieved = state.verified;
  state.live = std::move(live);
  state.changed = next_sequence();
  mark_dirty(entry);
}

void ObjectTable::clear_live(Entry& entry) {
  ObjectState& state = entry.second;
  if (state.live) changes_.gone.push_back(state.live->uid);
  state.live.reset();
  state.verified = state.content = {};
  if (state.orphan) state.orphan->wait(Orphan::Stage::found);
  state.changed = next_sequence();
  mark_dirty(entry);
}

void ObjectTable::remove_live(Side side, const Json& object) {
  const auto entry = entries_.find(rules::key_of(side, object));
  if (entry == entries_.end() || !entry->second.latest.accept({version_of(object), true}, next_sequence())) return;
  clear_live(*entry);
  if (entry->second.attempts) entry->second.attempts->retry_at_once();  // it may have been in the way
}

void ObjectTable::end_list(const rules::WatchSpec& target, bool exhaustive, const std::string& version,
                           Sequence asked) {
  for (Entry& entry : entries_) {
    ObjectState& state = entry.second;
    if (state.seen >= asked || !entry.first.subresource.empty() || !target.covers(entry.first)) continue;
    if (state.live && !state.live->owned && !exhaustive) continue;
    if (state.latest.accept({version, true, asked}, next_sequence()) && state.live) clear_live(entry);
  }
}

void ObjectTable::follow(std::size_t hub, const std::string& record_name) {
  followed_ = hub;
  owner_.worker = record_name;
  for (Entry* each : unsettled()) {
    Entry& entry = *each;
    ObjectState& state = entry.second;
    if (entry.first.side == Side::hub) {  // what is live there was another hub's
      clear_live(entry);
      state.latest = {};
      state.achieved = {};
      state.attempts.reset();
    }
    if (state.attempts) state.attempts->end_backoff();
    if (state.history.listed && wanted(entry) != nullptr) state.history.listed = wanted(entry)->content.id;
    state.replaced = false;
    if (state.orphan) state.orphan->forget_deletion();
    if (state.orphan && winner(entry) != nullptr) state.orphan.reset();
    mark_dirty(entry);
  }
}

void ObjectTable::forget_deletions() {
  for (Entry* entry : unsettled()) {
    entry->second.replaced = false;
    if (!entry->second.orphan) continue;
    entry->second.orphan->forget_deletion();
    mark_dirty(*entry);
  }
}

void ObjectTable::believe_deletions(bool believe) {
  if (believes_deletions_ && !believe) forget_deletions();
  believes_deletions_ = believe;
}

}  // namespace hubtether::table
