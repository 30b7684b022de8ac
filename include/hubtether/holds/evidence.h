// Which contents are older than the worker's. Pure.
//
// An object carries them itself, in an annotation that goes out with each write. Whatever that annotation does not
// have is in the object's tombstone, in the state: all of it for a deleted object, a patch or a status, and for any
// other what has been learnt since its last write.
#pragma once

#include <map>

#include "hubtether/holds/holds.h"

namespace hubtether::holds {

using apply::Content, apply::ContentId, apply::Lineage, apply::no_content;

struct Tombstone {
  // Format 1 stored plain hashes of Secrets. The guard keys them all, as it cannot tell which those are.
  enum class Hashes { as_marked, plain, all_keyed };

  Lineage older;
  ContentId current{};   // what the worker has, or is about to get; none for a deleted object
  bool has_gap = false;  // some standby has yet to want a change that was learnt from a list
  Hashes hashes = Hashes::as_marked;
  std::uint64_t changed = 0;  // orders the tombstones, so that the oldest go first

  std::size_t stored_size() const { return 8 * older.size() + 32; }
  // It only knows which content the next change will replace. Every status and patch has at least that.
  bool is_bare() const { return older.empty(); }
};
using Tombstones = std::map<ObjectId, Tombstone>;  // by key_id()

ObjectId key_id(const Entry& entry);

class Evidence {
 public:
  // In ids, of which a content has two.
  static constexpr std::size_t recent_ids = 64;                    // an object keeps these, wherever the standbys are
  static constexpr std::size_t shared_ids = 1U << 20U;             // what all objects together may keep beyond those
  static constexpr std::size_t max_tombstones_size = 256U << 10U;  // as stored; in memory, bare ones come on top

  // `objects` must outlive it.
  Evidence(const table::ObjectTable& objects, std::size_t hubs, Tombstones tombstones);

  bool is_older(const Entry& entry, const DesiredObject& desired) const;
  // The content that the worker has now.
  bool has_had_before(const Entry& entry) const { return contains(entry, entry.second.history.content.id); }
  // What goes on the object along with `desired`. `replaced` becomes older by that.
  Lineage lineage_for(const Entry& entry, const DesiredObject& desired, const Content& replaced) const;

  void add_older(const Entry& entry, const Content& content);
  void add_older(const Entry& entry, Lineage lineage);
  // Brings the tombstone in line, and erases it if the object's marks say as much. True if it has changed.
  bool settle(const Entry& entry, const ContentId& current, bool has_gap);
  // The worker has been given this essence, which is therefore no longer older.
  void note_return_of(const Entry& entry, const ContentId& essence);
  void erase(const Entry& entry) { changed_ |= !tombstones_.empty() && tombstones_.erase(key_id(entry)) > 0; }
  // Undoes the keying of format 1's hashes, for the contents that the hubs and the worker have.
  void recognise(const Entry& entry);
  void keep_within_bound();

  const Tombstone* find(const Entry& entry) const;
  const Tombstones& tombstones() const { return tombstones_; }
  bool take_change() { return std::exchange(changed_, false); }

 private:
  bool contains(const Entry& entry, const ContentId& id) const;
  Tombstone& edit(const Entry& entry);
  void trim(const Entry& entry, Lineage& lineage, const ContentId& current) const;

  const table::ObjectTable& objects_;
  std::size_t hubs_;
  Tombstones tombstones_;
  std::uint64_t changes_made_ = 0;
  std::size_t size_at_most_ = 0;  // of the tombstones that are not bare
  bool changed_ = false;
};

}  // namespace hubtether::holds
