// The objects that are waiting for a write, and those being written. It holds objects, not their content, and never
// hands one out twice at once. Pure.
#pragma once

#include <functional>
#include <set>
#include <tuple>

#include "hubtether/plan/job.h"

namespace hubtether::plan {

// Objects wait in separate lanes, so that a hub that hangs, or objects that keep failing, cannot hold up the rest.
struct Lane {
  Side side = Side::worker;
  bool retry = false;
  auto operator<=>(const Lane&) const = default;
};

// An entry may be erased from its table only while it is neither waiting nor running here.
class WorkQueue {
 public:
  // An object that is waiting already keeps its place. `desired` is null for an orphan, which goes last.
  void add(Entry& entry, Lane lane, DesiredPtr desired);
  void remove(const Entry& entry);

  // The first object in a lane with room for which no earlier wave of its source is running; or null. It is running
  // until done().
  Entry* start_next(const std::function<bool(Lane)>& has_room);
  void done(const Entry& entry) { running_.erase(&entry); }

  bool is_running(const Entry& entry) const { return running_.contains(&entry); }
  bool idle() const { return waiting_.empty() && running_.empty(); }

  void requeue_at(const Key& key, MonoTime when) { alarms_.emplace(when, key); }
  std::optional<Key> take_due(MonoTime now);
  std::optional<MonoTime> next_due() const;

 private:
  using Place = std::tuple<Lane, int, std::uint64_t>;  // by wave, then by arrival
  struct Item {
    Entry* entry;
    DesiredPtr desired;
  };

  bool must_wait(const Item& item) const;

  std::map<Place, Item> waiting_;
  std::map<const Entry*, Place> places_;
  std::map<const Entry*, DesiredPtr> running_;
  std::set<std::pair<MonoTime, Key>> alarms_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace hubtether::plan
