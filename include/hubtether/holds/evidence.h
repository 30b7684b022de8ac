// Which contents are older than the worker's: those that a hub had while it was followed, and then replaced or deleted.
// Pure.
//
// An object of the agent's carries its own lineage, in an annotation that goes out with each change. So that evidence
// costs no write and is never behind the object. Where there is no such object, a trace in the state stands in for it:
// for a deleted object, a patch or a status.
#pragma once

#include <map>

#include "hubtether/holds/holds.h"
#include "hubtether/table/object_table.h"

namespace hubtether::holds {

struct Trace {
  apply::Lineage older;
  apply::ContentId current{};  // the worker's content; none for a deleted object
  apply::ContentId revert{};   // an older content that a standby went back to, after it had `current`
  bool inherited = false;      // it is from before the latest switch
  bool confirmed = false;      // not stored: this process has seen the followed hub want `current`
  std::uint64_t changed = 0;   // orders the traces, so that the oldest go first
  ObjectId going = 0;          // not stored: the object, by uid, that was about to be pruned

  std::size_t stored_size() const { return 8 * older.size() + 40; }
  // It only knows which content the next change will replace. Every status and patch has at least that.
  bool is_bare() const { return older.empty() && revert == apply::ContentId{}; }
};
using Traces = std::map<ObjectId, Trace>;  // by key_id()

ObjectId key_id(const Entry& entry);

class Evidence {
 public:
  static constexpr std::size_t recent_contents = 32;           // an object keeps these, wherever the standbys are
  static constexpr std::size_t shared_contents = 1U << 20U;    // what all objects together may keep beyond those
  static constexpr std::size_t max_traces_size = 256U << 10U;  // as stored; in memory, bare ones come on top

  Evidence(std::size_t hubs, Traces traces);

  // Whether that hub wants content for the object that is older than the worker's, and was not seen to be ahead.
  bool is_older(const Entry& entry, std::size_t hub) const;
  // What goes on the object, when it is written with the followed hub's content.
  apply::Lineage lineage_for(const table::ObjectTable& table, const Entry& entry, bool inherited) const;

  // Call for each object that has changed. `inherited` says that the followed hub may never have had its content.
  void note_object(const table::ObjectTable& table, Entry& entry, bool inherited);
  // For a patch or a status: the followed hub's content, or none, is now the worker's.
  void note_edit(const table::ObjectTable& table, Entry& entry);
  void note_reverts(const table::ObjectTable& table, const Entry& entry);

  bool is_inherited(ObjectId key) const;
  bool was_going_at_switch(const Entry& entry) const;  // its prune may have been on its way
  void switched();
  void keep_within_bound(const table::ObjectTable& table);

  const Traces& traces() const { return traces_; }
  void storing() { changes_stored_ = changes_made_; }
  // Whether a content that a standby has was replaced before its trace was stored, so that a crash would lose it.
  bool take_urgency() { return std::exchange(is_urgent_, false); }
  Holds::Changes take_changes() { return std::exchange(changes_, {}); }

 private:
  const Trace* find(const Entry& entry) const;
  Trace& edit(const Entry& entry);
  void erase(const Entry& entry);
  bool is_in_lineage(const Entry& entry, const DesiredObject& desired) const;
  bool is_ahead(const Entry& entry, std::size_t hub) const;
  std::vector<apply::ContentId> standby_contents(const table::ObjectTable& table, const ObjectState& state) const;
  bool have_standbys_dropped(const table::ObjectTable& table, const ObjectState& state) const;
  void note_current(const table::ObjectTable& table, Entry& entry);
  void note_deleted(const table::ObjectTable& table, Entry& entry, bool inherited);

  std::size_t hubs_;
  Traces traces_;
  std::uint64_t changes_made_ = 0, changes_stored_ = 0;
  bool is_urgent_ = false;
  std::size_t size_at_most_ = 0;  // of the traces that are not bare
  Holds::Changes changes_;
};

}  // namespace hubtether::holds
