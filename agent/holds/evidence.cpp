#include "hubtether/holds/evidence.h"

#include <algorithm>

#include "hubtether/apply/intent.h"

namespace hubtether::holds {
namespace {

std::size_t weight_of(const Tombstone& tombstone) { return tombstone.is_bare() ? 0 : tombstone.stored_size(); }

const Lineage& marked_lineage(const ObjectState& state) {
  static const Lineage none;
  return state.live && state.live->owned ? state.live->details().replaced : none;
}

}  // namespace

ObjectId key_id(const Entry& entry) {
  const auto& [key, state] = entry;
  if (state.key_id == 0) state.key_id = object_id(key.str() + " " + key.subresource);
  return state.key_id;
}

Evidence::Evidence(const table::ObjectTable& objects, std::size_t hubs, Tombstones tombstones)
    : objects_(objects), hubs_(hubs), tombstones_(std::move(tombstones)) {
  const apply::Owner& owner = objects.owner();
  for (auto& [key, tombstone] : tombstones_) {
    changes_made_ = std::max(changes_made_, tombstone.changed);
    size_at_most_ += weight_of(tombstone);
    if (tombstone.hashes != Tombstone::Hashes::plain || !owner.key_error.empty()) continue;
    tombstone.older = owner.key.keyed(tombstone.older);
    tombstone.current = owner.key.keyed(tombstone.current);
    tombstone.hashes = Tombstone::Hashes::all_keyed;
    changed_ = true;
  }
}

const Tombstone* Evidence::find(const Entry& entry) const {
  const auto found = tombstones_.empty() ? tombstones_.end() : tombstones_.find(key_id(entry));
  return found == tombstones_.end() ? nullptr : &found->second;
}

Tombstone& Evidence::edit(const Entry& entry) {
  changed_ = true;
  Tombstone& tombstone = tombstones_[key_id(entry)];
  tombstone.changed = ++changes_made_;
  return tombstone;
}

bool Evidence::contains(const Entry& entry, const ContentId& id) const {
  const Tombstone* tombstone = find(entry);
  return marked_lineage(entry.second).contains(id) || (tombstone != nullptr && tombstone->older.contains(id));
}

bool Evidence::is_older(const Entry& entry, const DesiredObject& desired) const {
  const Content& has = entry.second.history.content;
  const LiveObject* live = entry.second.standing();
  if (!desired.is_guarded() || desired.content.id == has.id) return false;
  if (live != nullptr && desired.mode == Mode::create_only) return false;
  // The marks were made with a key that is lost, so any other content may be older.
  if (live != nullptr && live->details().unreadable) return !apply::satisfies(*live->details().unreadable, desired);
  const Content& former = desired.former_content;
  if (former.id != no_content && former.id == has.id) return false;
  if (contains(entry, desired.content.id) || contains(entry, former.id)) return true;
  if (desired.content.essence == has.essence || desired.essence_elsewhere == has.essence) return false;
  return contains(entry, desired.content.essence) || contains(entry, desired.essence_elsewhere) ||
         contains(entry, former.essence);
}

void Evidence::trim(const Entry& entry, Lineage& lineage, const ContentId& current) const {
  std::vector<ContentId> standbys;
  for (std::size_t hub = 0; hub < hubs_; ++hub) {
    const HubDesired* winner = entry.second.winner(hub);
    if (hub != objects_.followed()) standbys.push_back(winner != nullptr ? winner->object->content.id : no_content);
  }
  lineage.drop_passed(standbys, current, recent_ids);
  const std::size_t share = shared_ids / std::max<std::size_t>(objects_.entries().size(), 1);
  lineage.shorten(std::min(recent_ids + share, Lineage::longest), standbys);
}

// A content that the object has had before stays in its lineage, and that is how has_had_before() knows.
Lineage Evidence::lineage_for(const Entry& entry, const DesiredObject& desired, const Content& replaced) const {
  Lineage lineage = marked_lineage(entry.second);
  if (desired.content.id == entry.second.history.content.id && entry.second.history.is_marked) return lineage;
  if (const Tombstone* tombstone = find(entry)) lineage.add(tombstone->older);
  if (replaced.id != desired.content.id) lineage.add(replaced);
  lineage.remove(desired.content.essence);
  lineage.remove(desired.essence_elsewhere);
  lineage.remove(desired.former_content.essence);
  trim(entry, lineage, desired.content.id);
  return lineage;
}

void Evidence::add_older(const Entry& entry, const Content& content) {
  Lineage unmarked;
  for (const ContentId& id : {content.id, content.essence}) {
    if (!entry.second.history.is_marked || !marked_lineage(entry.second).contains(id)) unmarked.append(id);
  }
  add_older(entry, std::move(unmarked));
}

void Evidence::add_older(const Entry& entry, Lineage lineage) {
  const Tombstone* known = find(entry);
  if (known != nullptr && !lineage.empty()) lineage.remove(known->older);
  if (lineage.empty()) return;
  Tombstone& tombstone = edit(entry);
  if (known == nullptr) tombstone.current = entry.second.history.content.id;
  tombstone.older.add(lineage);
  trim(entry, tombstone.older, entry.second.history.content.id);
  size_at_most_ += weight_of(tombstone);
}

void Evidence::note_return_of(const Entry& entry, const ContentId& essence) {
  if (find(entry) != nullptr) tombstones_.at(key_id(entry)).older.remove(essence);
}

bool Evidence::settle(const Entry& entry, const ContentId& current, bool has_gap) {
  const table::History& history = entry.second.history;
  const bool marks_tell = history.is_marked ? current == history.content.id : current == no_content;
  const Tombstone* known = find(entry);
  if (known != nullptr && marks_tell && history.is_marked)
    tombstones_.at(key_id(entry)).older.remove(marked_lineage(entry.second));
  if (marks_tell && !has_gap && (known == nullptr || known->is_bare())) {
    erase(entry);
    return false;
  }
  if (known != nullptr && known->current == current && known->has_gap == has_gap) return false;
  Tombstone& tombstone = edit(entry);
  tombstone.current = current;
  tombstone.has_gap = has_gap;
  return true;
}

void Evidence::recognise(const Entry& entry) {
  const Tombstone* known = find(entry);
  if (known == nullptr || known->hashes != Tombstone::Hashes::all_keyed) return;
  for (const HubDesired& each : entry.second.desired) {
    for (const ContentId& id : {each.object->content.id, each.object->former_content.id}) {
      if (id == no_content) continue;
      const ContentId keyed = objects_.owner().key.keyed(id);
      if (known->current == keyed) edit(entry).current = id;
      if (known->older.contains(keyed) && !known->older.contains(id)) edit(entry).older.add(id);
    }
  }
}

// The oldest go first, but those of objects that some hub still wants go last. A bare one of those stays.
void Evidence::keep_within_bound() {
  const bool has_strays =
      tombstones_.size() > objects_.entries().size() + max_tombstones_size / Tombstone().stored_size();
  if (size_at_most_ <= max_tombstones_size && !has_strays) return;
  size_at_most_ = 0;
  for (const auto& [key, tombstone] : tombstones_) size_at_most_ += weight_of(tombstone);
  if (size_at_most_ <= max_tombstones_size && !has_strays) return;

  std::set<ObjectId> wanted;
  for (const Entry& entry : objects_.entries()) {
    if (!entry.second.desired.empty()) wanted.insert(key_id(entry));
  }
  std::erase_if(tombstones_, [&](const auto& each) { return each.second.is_bare() && !wanted.contains(each.first); });
  std::vector<std::tuple<bool, std::uint64_t, ObjectId>> order;
  for (const auto& [key, tombstone] : tombstones_) {
    if (!tombstone.is_bare()) order.emplace_back(wanted.contains(key), tombstone.changed, key);
  }
  std::ranges::sort(order);
  for (const auto& [is_wanted, changed, key] : order) {
    if (size_at_most_ <= max_tombstones_size * 15 / 16) break;  // so that this pass is rare
    size_at_most_ -= tombstones_.extract(key).mapped().stored_size();
  }
}

}  // namespace hubtether::holds
