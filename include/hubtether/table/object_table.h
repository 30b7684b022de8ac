// What every hub desires and what is live, side by side for each object, so that a switch is a comparison in memory.
// It decides nothing: it notes which objects have changed, for the planner to reconcile. Pure.
//
// An object is settled while every hub wants the same of it, and the worker has that. Most are, so they are only
// counted, and a switch or a report looks at the others alone.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "hubtether/core/latest_version.h"
#include "hubtether/table/attempts.h"
#include "hubtether/table/history.h"
#include "hubtether/table/orphan.h"
#include "hubtether/table/sequencer.h"

namespace hubtether::table {

// One rule on one hub.
struct Origin {
  std::size_t hub = 0, rule = 0;
};

struct HubDesired {
  std::size_t hub;
  DesiredPtr object;       // shared between hubs that desire the same
  Sequence received;       // when it last changed
  Sequence seen;           // when it was last set
  std::size_t source_uid;  // a hash
};

// How many objects are settled: by rule, and in a rule of bundles by source too. Edits are under the rule `no_rule`.
using SettledCounts = std::map<std::pair<std::size_t, std::string>, std::size_t>;
inline constexpr std::size_t no_rule = SIZE_MAX;

struct ObjectState {
  std::vector<HubDesired> desired;
  std::optional<LiveObject> live;
  LatestVersion latest;              // of `live`, or of its deletion
  Digest verified;                   // the desired digest that `live` is known to meet
  Digest achieved;                   // the last that was ever met; writing it again is a repair
  Digest content;                    // of `live`, where it meets `verified` only in canonical form
  Sequence seen = 0;                 // when a list or a watch last showed it
  Sequence changed = 0;              // when `live` last changed
  Sequence removed = 0;              // when an entry of the followed hub last left `desired`
  mutable std::uint64_t key_id = 0;  // a digest of its key, once that has been needed
  std::optional<SettledCounts::iterator> settled;
  std::optional<std::uint32_t> unsettled_at;  // its place among the others
  bool dirty = false;
  bool replaced = false;  // a watch showed its source deleted and created again, and `live` has yet to follow
  History history;
  // Most objects never need these.
  std::unique_ptr<Orphan> orphan;
  std::unique_ptr<Attempts> attempts;

  // The first rule, then the source that outranks the others. Null if that hub desires nothing.
  const HubDesired* winner(std::size_t hub) const;
  Attempts& ensure_attempts();
  // Null also for an object that is being deleted.
  const LiveObject* standing() const { return live && !live->terminating ? &*live : nullptr; }
};

using Entry = std::pair<const Key, ObjectState>;

class ObjectTable {
 public:
  struct Changes {
    std::vector<Entry*> dirty;
    std::vector<std::string> wanted_again, gone;  // uids
    std::array<bool, 2> new_orphans{};            // by Side
  };

  // `sequencer` must outlive it.
  ObjectTable(apply::Owner owner, Sequencer& sequencer) : owner_(std::move(owner)), sequencer_(sequencer) {}

  // What the hubs desire. `cause` is what the removal means for the object, if no other source wants it.
  // `source_uid` is a hash, or 0 for none. `watched` says that nothing can have happened to the source unseen since it
  // was last set.
  DesiredPtr set_desired(std::size_t hub, DesiredObject desired, std::size_t source_uid = 0, bool watched = false);
  void remove_desired(Origin origin, const Key& key, const std::string& source, Orphan::Cause cause);
  // After a list that began at `began`, removes what the list did not set.
  void remove_unlisted(Origin origin, Sequence began);
  // The object's source is being deleted, even if no watch saw that begin.
  void confirm_deletion(std::size_t hub, const Key& key);

  // What is live. `asked` is when the list or the request was sent, and 0 for a watch event. Late news is ignored.
  void set_live(Side side, const Json& object, Sequence asked = 0);
  void remove_live(Side side, const Json& object);
  // A list of a `target` that is not exhaustive shows only the agent's objects.
  void end_list(const rules::WatchSpec& target, bool exhaustive, const std::string& version, Sequence asked);

  // What a job saw; null for a 404. `meets` is an entry that the object is known to meet, as it is the answer to a
  // write or a dry run.
  void set_answer(Entry& entry, const Json& object, const DesiredObject* meets, Sequence asked);
  void clear_live(Entry& entry);

  // The hub stays the same through a freeze or an outage.
  void follow(std::size_t hub, const std::string& record_name);
  void forget_deletions();
  // False also disregards new deletions: the hub does not speak for this worker.
  void believe_deletions(bool believe);
  bool believes_deletions() const { return believes_deletions_; }

  std::optional<std::size_t> followed() const { return followed_; }
  const apply::Owner& owner() const { return owner_; }
  const HubDesired* winner(const Entry& entry) const { return followed_ ? entry.second.winner(*followed_) : nullptr; }
  const DesiredObject* wanted(const Entry& entry) const;  // that of winner()
  bool lacks_key(const Entry& entry) const;               // it is secret, and there is no key for its hashes
  std::map<Key, ObjectState>& entries() { return entries_; }
  const std::map<Key, ObjectState>& entries() const { return entries_; }
  Sequence next_sequence() { return sequencer_.next(); }

  void erase(Entry& entry);

  void settle(Entry& entry, SettledCounts::key_type counted_as);  // until it is next marked dirty
  const SettledCounts& settled() const { return settled_; }
  std::vector<Entry*> unsettled();  // by key
  std::vector<const Entry*> unsettled() const;

  void mark_dirty(Entry& entry);
  bool has_changes() const { return !changes_.dirty.empty(); }
  Changes take_changes();

 private:
  void set_live(Entry& entry, const Json& object, const DesiredObject* meets);
  void unlist(ObjectState& state);
  void orphan(Entry& entry, Orphan::Cause cause);
  void note_departure(ObjectState& state, const HubDesired& leaving, bool watched) const;

  apply::Owner owner_;
  Sequencer& sequencer_;
  std::map<Key, ObjectState> entries_;
  SettledCounts settled_;
  std::vector<Entry*> unsettled_;  // in no order
  std::optional<std::size_t> followed_;
  bool believes_deletions_ = true;
  Changes changes_;
};

}  // namespace hubtether::table
