#include "hubtether/table/caches.h"

#include <algorithm>

namespace hubtether::table {
namespace {

using Change = Caches::Change;

// A watch is renewed every minute or two, and that must not cost a pass over every object.
Change between(const CacheState& before, const CacheState& after) {
  if (before.phase == after.phase) return before.error == after.error ? Change::nothing : Change::reports;
  return before.whole() && after.whole() ? Change::orphans : Change::everything;
}

Change within(Side side, Change change) { return side == Side::hub ? std::min(change, Change::hub_objects) : change; }

void raise(Change& change, Change to) { change = std::max(change, to); }

}  // namespace

void Caches::set_state(Origin origin, const CacheState& state) {
  CacheState& known = rules_[origin.hub][origin.rule].state;
  raise(changes_[origin.hub], between(known, state));
  if (!known.whole() && state.whole()) note_for_all(Change::everything);  // a standby may have caught up
  known = state;
}

void Caches::set_failures(Origin origin, SourceFailures failures) {
  SourceFailures& known = rules_[origin.hub][origin.rule].failures;
  if (known == failures) return;
  raise(changes_[origin.hub], known.incomplete == failures.incomplete ? Change::orphans : Change::everything);
  known = std::move(failures);
}

void Caches::set_releases(Origin origin, Releases releases) {
  rules_[origin.hub][origin.rule].releases = std::move(releases);
  raise(changes_[origin.hub], Change::orphans);
}

void Caches::set_proven(Origin origin, Sequence proven) {
  Sequence& known = rules_[origin.hub][origin.rule].proven;
  if (proven > known) raise(changes_[origin.hub], Change::orphans);
  known = std::max(known, proven);
}

void Caches::set_target(const rules::WatchSpec& spec, const TargetCache& cache) {
  const auto [known, is_new] = targets_.try_emplace(spec, cache);
  note_for_all(is_new ? Change::reports : within(spec.side, between(known->second.state, cache.state)));
  known->second = cache;
}

void Caches::drop_target(const rules::WatchSpec& spec) {
  targets_.erase(spec);
  note_for_all(within(spec.side, Change::everything));
}

void Caches::note_for_all(Change change) {
  for (Change& of_hub : changes_) raise(of_hub, change);
}

const Caches::Target* Caches::target_of(const Key& key) const {
  const auto worth = [](const TargetCache& cache) {
    return std::tuple(cache.state.whole(), cache.exhaustive, cache.state.watching(), !cache.state.not_served());
  };
  const Target* best = nullptr;
  for (const Target& target : targets_) {
    if (target.first.covers(key) && (best == nullptr || worth(target.second) > worth(best->second))) best = &target;
  }
  return best;
}

Change Caches::take_change(std::optional<std::size_t> followed) {
  Change change = std::min(std::ranges::max(changes_), Change::reports);
  if (followed) raise(change, changes_[*followed]);
  std::ranges::fill(changes_, Change::nothing);
  return change;
}

}  // namespace hubtether::table
