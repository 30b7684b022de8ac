#include "hubtether/engine/archive.h"

#include <algorithm>

namespace hubtether::engine {

using holds::no_content;

constexpr Duration time_slice = 5ms;  // for each of a review's two passes

Lag Lag::of(const Snapshot& on_hub, const Snapshot& kept, const MissedObjects& missed) {
  Lag lag;
  const auto is_missed = [&](holds::ObjectId key) {
    const auto found = missed.find(key);
    lag.is_behind |= found != missed.end();
    lag.is_held |= found != missed.end() && found->second.is_held;
    return found != missed.end();
  };
  for (const auto& [key, wanted, had] : on_hub.objects) {
    const Snapshot::Object* own = kept.find(key);
    const bool is_known = wanted == no_content || (own != nullptr && (wanted == own->wanted || wanted == own->had));
    lag.has_moved_on |= !is_missed(key) && !is_known;
  }
  for (const auto& [key, wanted, had] : kept.objects) {
    if (wanted == no_content || on_hub.find(key) != nullptr) continue;
    lag.has_moved_on |= !is_missed(key) && had != no_content;
  }
  return lag;
}

void Archive::open(std::vector<StoredSnapshot> stored) {
  std::ranges::sort(stored, {}, &StoredSnapshot::serial);
  for (StoredSnapshot& each : stored) {
    serial_ = each.serial;
    StoredSnapshot& place = kept_[each.group];
    place = std::move(each);
  }
  is_open_ = true;
}

std::optional<Snapshot> Archive::snapshot(std::size_t hub, const GroupId& group) const {
  return runners_[hub][group.rule]->snapshot(group);
}

bool Archive::can_compare() const {
  const plan::View& view = planner_.view();
  return has_seen_every_object(view, table::Lists::whole_or_failing) && !planner_.is_amid_batch() &&
         !view.objects.has_changes();
}

bool Archive::is_same_everywhere(const GroupId& group) const {
  if (kept_.contains(group) || candidates_.contains(group)) return false;
  const auto first = runners_[0][group.rule]->copy_hash(group);
  return first && std::ranges::all_of(runners_ | std::views::drop(1), [&](const auto& of_hub) {
           return of_hub[group.rule]->copy_hash(group) == first;
         });
}

void Archive::rendered(std::size_t hub, const GroupId& group, bool was_for_worker) {
  if (!is_on()) return;
  if (hub == planner_.objects().followed()) {
    add_candidate(group, planner_.objects().next_sequence(), was_for_worker);
  } else {
    to_compare_.insert(group);
  }
}

void Archive::add_candidate(const GroupId& group, Sequence rendered_at, bool was_for_worker) {
  auto now = snapshot(*planner_.objects().followed(), group);
  const bool is_known = kept_.contains(group) || candidates_.contains(group);
  if (!now || now->has_failed || !(now->is_for_worker || was_for_worker || is_known)) return;
  // Only the last that has passed the fence matters, and of the rest the first and the last, as in a long freeze.
  std::deque<Candidate>& waiting = candidates_[group];
  while (waiting.size() > 1 && waiting[1].rendered_at < fenced_) waiting.pop_front();
  if (waiting.size() > 2) waiting.pop_back();
  waiting.push_back({rendered_at, std::move(*now)});
}

void Archive::note_fence() { fenced_ = std::max(fenced_, gate_.fenced(runtime::now())); }

void Archive::leave_hub() {
  if (is_on() && is_open_) take_candidates();
  candidates_.clear();
  has_new_hub_ = true;
  fenced_ = 0;
}

bool Archive::review() {
  if (!is_on() || !is_open_) return false;
  note_fence();
  look_at_all();
  if (has_new_hub_) return false;
  for (const MonoTime end = runtime::now() + time_slice; !unexamined_.empty() && runtime::now() < end;) {
    const GroupId group = std::move(unexamined_.extract(unexamined_.begin()).value());
    if (is_same_everywhere(group)) continue;
    if (!candidates_.contains(group)) add_candidate(group, 0, false);
    to_compare_.insert(group);
  }
  take_candidates();
  for (const MonoTime end = runtime::now() + time_slice; !to_compare_.empty() && runtime::now() < end;)
    compare_with_standbys(to_compare_.extract(to_compare_.begin()).value());
  return !unexamined_.empty() || !to_compare_.empty();
}

// After a switch, and when a hub's lists have come in, no rendering says which groups have changed.
void Archive::look_at_all() {
  const plan::View& view = planner_.view();
  const std::size_t followed = *view.objects.followed();
  std::vector<bool> known(runners_.size(), true);
  for (std::size_t hub = 0; hub < runners_.size(); ++hub) {
    for (std::size_t rule = 0; rule < view.rules.size(); ++rule)
      known[hub] = known[hub] && (!view.rules[rule].keeps_sources || view.caches.of_hub(hub)[rule].state.whole());
  }
  const bool has_news = known != known_hubs_ || has_new_hub_;
  known_hubs_ = known;
  if (!has_news || !known[followed]) return;
  std::set<GroupId>& all = has_new_hub_ ? unexamined_ : to_compare_;
  has_new_hub_ = false;
  for (const auto& [group, stored] : kept_) all.insert(group);
  for (const auto& of_hub : runners_) {
    for (const auto& runner : of_hub) std::ranges::move(runner->groups(), std::inserter(all, all.begin()));
  }
}

void Archive::take_candidates() {
  const auto is_fenced = [this](const Candidate& each) { return each.rendered_at < fenced_; };
  const auto has_fenced = [&](const auto& each) { return is_fenced(each.second.front()); };
  const bool may_be_behind = !planner_.view().guard.is_idle();
  if (std::ranges::none_of(candidates_, has_fenced) || (may_be_behind && !can_compare())) return;
  MissedObjects missed;
  if (may_be_behind) missed = report::missed_by(planner_.view(), *planner_.objects().followed());
  // A prune that is held on a hub which has caught up is of a deletion there, and that is no lag.
  std::erase_if(missed, [this](const auto& each) {
    return each.second.entry != nullptr && !planner_.view().guard.is_behind(*each.second.entry);
  });
  for (auto& [group, waiting] : candidates_) {
    while (waiting.size() > 1 && is_fenced(waiting[1])) waiting.pop_front();
    if (is_fenced(waiting.front()) && take(group, waiting.front().snapshot, missed)) waiting.pop_front();
  }
  std::erase_if(candidates_, [](const auto& each) { return each.second.empty(); });
}

// False while the followed hub is behind on the group, and the worker stays with what it has.
bool Archive::take(const GroupId& group, Snapshot& candidate, const MissedObjects& missed) {
  if (!missed.empty() && !kept_.contains(group)) borrow_from_standby(group);
  const auto kept = kept_.find(group);
  const Lag lag = Lag::of(candidate, kept != kept_.end() ? kept->second.snapshot : Snapshot(), missed);
  if (lag.is_held || (lag.is_behind && !lag.has_moved_on)) {
    if (kept != kept_.end()) note_held(kept->second, candidate);
    return false;
  }
  if (!candidate.sources.empty() || kept != kept_.end() || kept_.size() < max_groups) keep(group, std::move(candidate));
  to_compare_.insert(group);
  return true;
}

// A later edit there may change no object of this worker's, and must not be overwritten all the same.
void Archive::note_held(StoredSnapshot& stored, const Snapshot& on_hub) {
  const std::string& hub = planner_.view().holds.ledger().hub;
  if (stored.held_on == hub) return;
  stored.serial = ++serial_;
  stored.held_on = hub;
  stored.held_against.clear();
  for (const Snapshot::Source& each : on_hub.sources)
    stored.held_against.insert(rules::content_of_source(each.object.unpack()));
}

// The followed hub may have gone back, as when it is restored. Nothing was kept while every hub had the worker's
// version.
void Archive::borrow_from_standby(const GroupId& group) {
  const auto is_the_workers = [](const Snapshot::Object& each) { return each.wanted == each.had; };
  for (std::size_t hub = 0; hub < runners_.size(); ++hub) {
    auto other = hub != planner_.objects().followed() ? snapshot(hub, group) : std::nullopt;
    if (other && !other->objects.empty() && std::ranges::all_of(other->objects, is_the_workers))
      return keep(group, std::move(*other));
  }
}

void Archive::keep(const GroupId& group, Snapshot snapshot) {
  // What a standby wants and the worker still has, as before a prune, is no sign of a later edit there.
  for (std::size_t hub = 0; hub < runners_.size(); ++hub) {
    const auto other = hub != planner_.objects().followed() ? this->snapshot(hub, group) : std::nullopt;
    for (const auto& [key, wanted, had] : other ? other->objects : std::vector<Snapshot::Object>()) {
      if (wanted == had && had != no_content) snapshot.note_had(key, had);
    }
  }
  StoredSnapshot& stored = kept_[group];
  if (stored.serial > 0 && stored.held_on.empty() && stored.snapshot.objects == snapshot.objects &&
      stored.snapshot.has_same_sources(snapshot))
    return;
  stored = {group, ++serial_, std::move(snapshot)};
}

void Archive::compare_with_standbys(const GroupId& group) {
  if (candidates_.contains(group) || unexamined_.contains(group)) return;  // its turn comes again
  if (is_same_everywhere(group)) return;
  const std::size_t followed = *planner_.objects().followed();
  auto own = snapshot(followed, group);
  const bool is_kept = kept_.contains(group);
  if (!own || own->has_failed) {
    if (!is_kept) return;
    own = kept_.at(group).snapshot;
  }
  bool is_lacking = false, is_on_worker = false;
  for (std::size_t hub = 0; hub < runners_.size(); ++hub) {
    const auto other = hub != followed ? snapshot(hub, group) : own;
    const bool matters = hub != followed && (own->is_for_worker || (other ? other->is_for_worker : is_kept));
    is_lacking |= matters && !(other && other->has_same_sources(*own));
    is_on_worker |=
        other && std::ranges::any_of(other->objects, [](const auto& each) { return each.had != no_content; });
  }
  // A hub that has no source for what the worker has may never have had it. That is no deletion.
  if (!is_lacking) {
    kept_.erase(group);
  } else if (is_kept || !own->sources.empty() || !is_on_worker) {
    keep(group, std::move(*own));
  }
}

}  // namespace hubtether::engine
