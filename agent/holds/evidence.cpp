#include "hubtether/holds/evidence.h"

#include <algorithm>

namespace hubtether::holds {
namespace {

apply::ContentId live_content(const ObjectState& state) {
  return state.live ? apply::content_id(state.live->applied) : apply::ContentId{};
}

std::size_t longest_lineage(const table::ObjectTable& table) {
  const std::size_t share = Evidence::shared_contents / std::max<std::size_t>(table.entries().size(), 1);
  return std::min(Evidence::recent_contents + share, apply::Lineage::longest);
}

std::size_t weight_of(const Trace& trace) { return trace.is_bare() ? 0 : trace.stored_size(); }

}  // namespace

ObjectId key_id(const Entry& entry) {
  const auto& [key, state] = entry;
  if (state.key_id == 0) state.key_id = object_id(key.str() + " " + key.subresource);
  return state.key_id;
}

Evidence::Evidence(std::size_t hubs, Traces traces) : hubs_(hubs), traces_(std::move(traces)) {
  for (const auto& [key, trace] : traces_) {
    changes_made_ = std::max(changes_made_, trace.changed);
    size_at_most_ += weight_of(trace);
  }
  storing();
}

const Trace* Evidence::find(const Entry& entry) const {
  const auto found = traces_.empty() ? traces_.end() : traces_.find(key_id(entry));
  return found == traces_.end() ? nullptr : &found->second;
}

Trace& Evidence::edit(const Entry& entry) {
  changes_.progressed = true;
  Trace& trace = traces_[key_id(entry)];
  trace.changed = ++changes_made_;
  return trace;
}

// This is not worth a write: it goes out with the next.
void Evidence::erase(const Entry& entry) {
  if (!traces_.empty()) traces_.erase(key_id(entry));
}

bool Evidence::is_inherited(ObjectId key) const {
  const auto found = traces_.find(key);
  return found != traces_.end() && found->second.inherited;
}

bool Evidence::was_going_at_switch(const Entry& entry) const {
  const Trace* trace = find(entry);
  return trace != nullptr && trace->inherited && trace->going != 0;
}

void Evidence::switched() {
  for (auto& [key, trace] : traces_) trace.inherited = true;
}

bool Evidence::is_in_lineage(const Entry& entry, const DesiredObject& desired) const {
  const ObjectState& state = entry.second;
  const LiveObject* live = state.standing();
  if (!desired.is_guarded()) return false;
  if (live != nullptr && (!live->owned || live->applied == desired.digest || desired.mode == Mode::create_only))
    return false;
  const apply::ContentId content = desired.content();
  if (live != nullptr && live->details().replaced.contains(content)) return true;
  const bool has_lost_marks = live != nullptr && live->applied == Digest{} && !state.caught_up;
  if (has_lost_marks && state.unwritten && state.unwritten->contains(content)) return true;
  const Trace* trace = find(entry);
  if (trace == nullptr) return false;
  // A status is written first and its trace stored later. So after a crash, one that differs from its trace is newer.
  const bool moved_on = desired.mode == Mode::edit && !trace->confirmed && trace->current == content;
  return moved_on || trace->older.contains(content);
}

bool Evidence::is_older(const Entry& entry, std::size_t hub) const {
  const HubDesired* winner = entry.second.winner(hub);
  if (winner == nullptr || !is_in_lineage(entry, *winner->object)) return false;
  const Trace* trace = find(entry);
  return !is_ahead(entry, hub) && (trace == nullptr || trace->revert != winner->object->content());
}

// Whether that hub was seen to have what the worker has, a deletion included, and to move on.
bool Evidence::is_ahead(const Entry& entry, std::size_t hub) const {
  const ObjectState& state = entry.second;
  const Trace* trace = find(entry);
  const bool deleted = state.standing() == nullptr && (trace == nullptr || trace->current == apply::ContentId{});
  return (deleted ? state.dropped_by : state.left_by).contains(hub);
}

std::vector<apply::ContentId> Evidence::standby_contents(const table::ObjectTable& table,
                                                         const ObjectState& state) const {
  std::vector<apply::ContentId> contents;
  for (std::size_t hub = 0; hub < hubs_; ++hub) {
    const HubDesired* winner = state.winner(hub);
    if (hub != table.followed()) contents.push_back(winner != nullptr ? winner->object->content() : apply::ContentId{});
  }
  return contents;
}

bool Evidence::have_standbys_dropped(const table::ObjectTable& table, const ObjectState& state) const {
  for (std::size_t hub = 0; hub < hubs_; ++hub) {
    if (hub != table.followed() && !state.dropped_by.contains(hub)) return false;
  }
  return true;
}

apply::Lineage Evidence::lineage_for(const table::ObjectTable& table, const Entry& entry, bool inherited) const {
  const ObjectState& state = entry.second;
  const apply::ContentId content = table.winner(entry)->object->content();
  apply::Lineage lineage = state.live && state.live->owned ? state.live->details().replaced : apply::Lineage();
  if (live_content(state) == content) return lineage;
  if (const Trace* trace = find(entry)) lineage.add(trace->older);
  if (!inherited) lineage.add(live_content(state));
  if (state.unwritten) lineage.add(*state.unwritten);
  lineage.remove(content);
  const std::vector<apply::ContentId> standbys = standby_contents(table, state);
  lineage.drop_passed(standbys, content, recent_contents);
  lineage.shorten(longest_lineage(table), standbys);
  return lineage;
}

void Evidence::note_object(const table::ObjectTable& table, Entry& entry, bool inherited) {
  ObjectState& state = entry.second;
  if (state.unwritten) state.unwritten->shorten(longest_lineage(table), standby_contents(table, state));
  const HubDesired* winner = table.winner(entry);
  const bool is_current =
      winner != nullptr && state.standing() != nullptr && state.live->applied == winner->object->digest;
  if (const Trace* trace = live_content(state) != apply::ContentId{} ? find(entry) : nullptr) {
    // An object that has been written since has it all. A deletion's trace comes before the prune, though.
    // And the worker's watch may have yet to show a prune that left before the switch.
    const bool may_be_gone =
        trace->inherited && trace->going == object_id(state.live->uid) && trace->older.contains(live_content(state));
    const bool is_spent =
        !may_be_gone && trace->current != live_content(state) && (is_current || trace->current != apply::ContentId{});
    changes_.progressed |= is_spent && trace->revert != apply::ContentId{};
    if (is_spent) erase(entry);
  }
  if (is_current) note_current(table, entry);
  if (winner != nullptr) return;

  if (const Trace* trace = state.last_deleted == apply::ContentId{} ? find(entry) : nullptr) {
    if (!trace->older.empty()) state.last_deleted = trace->older.ids().back();  // from before a restart
  }
  const bool stays = state.orphan && state.orphan->cause() == Orphan::Cause::disowned;
  const bool is_going = state.live && state.orphan && state.orphan->stage() == Orphan::Stage::proven;
  // The hub that deleted an inherited object is a standby now, and the followed one may yet show a late event.
  if (have_standbys_dropped(table, state) && (!inherited || state.dropped_by.contains(*table.followed()))) {
    if (hubs_ > 1) erase(entry);
  } else if (!stays && (is_going || (!inherited && !state.live && state.unwritten))) {
    note_deleted(table, entry, inherited);
  }
  if (stays || !state.live) state.unwritten.reset();
}

// Contents can come and go with no write, if the hub ends where it began. Only a trace can keep those.
void Evidence::note_current(const table::ObjectTable& table, Entry& entry) {
  ObjectState& state = entry.second;
  const apply::ContentId content = live_content(state);
  const auto unwritten = std::exchange(state.unwritten, nullptr);
  if (!unwritten || hubs_ == 1) return;
  for (const apply::ContentId& id : unwritten->ids()) {
    if (id == content || state.live->details().replaced.contains(id)) continue;
    Trace& trace = edit(entry);
    trace.current = content;
    trace.older.add(id);
    trace.older.shorten(longest_lineage(table), standby_contents(table, state));
    size_at_most_ += weight_of(trace);
  }
}

// An inherited content is not older, as no hub that had it deleted it. Those that it replaced still are.
void Evidence::note_deleted(const table::ObjectTable& table, Entry& entry, bool inherited) {
  const ObjectState& state = entry.second;
  const Trace* known = find(entry);
  apply::Lineage older = state.live ? state.live->details().replaced : apply::Lineage();
  if (known != nullptr) older.add(known->older);
  if (!inherited) older.add(live_content(state));
  if (state.unwritten) older.add(*state.unwritten);
  const std::vector<apply::ContentId> standbys = standby_contents(table, state);
  older.drop_passed(standbys, {}, recent_contents);
  older.shorten(longest_lineage(table), standbys);
  const auto is_known = [&](const apply::ContentId& id) { return known != nullptr && known->older.contains(id); };
  const ObjectId going = state.live ? object_id(state.live->uid) : 0;
  // A create that was on its way can land after its source was deleted. The trace must then come to name the object.
  const bool is_as_known =
      known == nullptr || (known->current == apply::ContentId{} && (going == 0 || known->going == going));
  if (std::ranges::all_of(older.ids(), is_known) && is_as_known) return;

  Trace& trace = edit(entry);
  trace = {.older = std::move(older), .changed = trace.changed, .going = going};
  size_at_most_ += weight_of(trace);
  changes_.decided |= state.live.has_value();  // the prune takes the annotation along
}

void Evidence::note_edit(const table::ObjectTable& table, Entry& entry) {
  ObjectState& state = entry.second;
  const HubDesired* winner = table.winner(entry);
  if (hubs_ == 1) return;
  if (winner == nullptr && have_standbys_dropped(table, state)) return erase(entry);
  const apply::ContentId content = winner != nullptr ? winner->object->content() : apply::ContentId{};
  const auto known = traces_.find(key_id(entry));
  if (known == traces_.end() ? winner == nullptr : known->second.current == content) {
    if (known == traces_.end()) return;
    changes_.progressed |= known->second.inherited;
    known->second.inherited = false;
    known->second.confirmed = true;
    return known->second.older.drop_passed(standby_contents(table, state), content, 0);
  }

  const std::vector<apply::ContentId> standbys = standby_contents(table, state);
  is_urgent_ |= known != traces_.end() && known->second.changed > changes_stored_ &&
                known->second.current != apply::ContentId{} && std::ranges::count(standbys, known->second.current) > 0;
  Trace& trace = edit(entry);
  // Whether a patch has been replaced cannot be told from its target, so that is stored first.
  changes_.decided |= trace.current != apply::ContentId{} && entry.first.subresource != rules::status_subresource;
  if (!trace.inherited) trace.older.add(trace.current);
  state.note_passed(trace.current);
  trace.older.remove(content);
  trace = {.older = std::move(trace.older), .current = content, .confirmed = true, .changed = trace.changed};
  trace.older.drop_passed(standbys, content, 0);
  trace.older.shorten(longest_lineage(table), standbys);
  size_at_most_ += weight_of(trace);
  state.left_by = {};
}

void Evidence::note_reverts(const table::ObjectTable& table, const Entry& entry) {
  const ObjectState& state = entry.second;
  for (std::size_t hub = 0; hub < hubs_; ++hub) {
    const HubDesired* winner = hub != table.followed() ? state.winner(hub) : nullptr;
    if (winner == nullptr || !is_in_lineage(entry, *winner->object) || !is_ahead(entry, hub)) continue;
    if (const Trace* known = find(entry); known != nullptr && known->revert == winner->object->content()) continue;
    Trace& trace = edit(entry);
    if (state.standing() != nullptr) trace.current = live_content(state);
    trace.revert = winner->object->content();
    size_at_most_ += weight_of(trace);
  }
}

// The oldest traces go first, but those of objects that some hub still wants go last. A bare one of those stays.
void Evidence::keep_within_bound(const table::ObjectTable& table) {
  const bool has_strays = traces_.size() > table.entries().size() + max_traces_size / Trace().stored_size();
  if (size_at_most_ <= max_traces_size && !has_strays) return;
  size_at_most_ = 0;
  for (const auto& [key, trace] : traces_) size_at_most_ += weight_of(trace);
  if (size_at_most_ <= max_traces_size && !has_strays) return;

  std::set<ObjectId> wanted;
  for (const Entry& entry : table.entries()) {
    if (!entry.second.desired.empty() && !entry.second.live) wanted.insert(key_id(entry));
  }
  std::erase_if(traces_, [&](const auto& each) { return each.second.is_bare() && !wanted.contains(each.first); });
  std::vector<std::tuple<bool, std::uint64_t, ObjectId>> order;
  for (const auto& [key, trace] : traces_) {
    if (!trace.is_bare()) order.emplace_back(wanted.contains(key), trace.changed, key);
  }
  std::ranges::sort(order);
  for (const auto& [is_wanted, changed, key] : order) {
    if (size_at_most_ <= max_traces_size * 15 / 16) break;  // so that this pass is rare
    size_at_most_ -= traces_.extract(key).mapped().stored_size();
  }
}

}  // namespace hubtether::holds
