#include "hubtether/table/source_tracker.h"

#include <algorithm>

#include "hubtether/rules/objects.h"

namespace hubtether::table {
namespace {

using Cause = Orphan::Cause;
using Gap = SourceTracker::Gap;
using SourceState = rules::SourceResult::State;

std::size_t hash_of(const std::string& text) { return std::hash<std::string>()(text); }

Gap gap_at_source(const Key& key, SourceTracker::Gaps gaps) {
  return gaps.at(static_cast<std::size_t>(key.side == Side::worker ? Side::hub : Side::worker));
}

void add_failures(SourceFailures& all, const SourceFailures& more) {
  all.errors.insert(more.errors.begin(), more.errors.end());
  all.sources.insert(more.sources.begin(), more.sources.end());
  all.named.insert(more.named.begin(), more.named.end());
  all.mentioned.insert(more.mentioned.begin(), more.mentioned.end());
  all.skipped.insert(more.skipped.begin(), more.skipped.end());
  all.opaque |= more.opaque;
  all.incomplete |= more.incomplete;
}

}  // namespace

HashedSources Hasher::hash(rules::SourceResults sources) const {
  HashedSources hashed{std::move(sources)};
  for (auto& [name, source] : hashed.sources) {
    std::ranges::move(source.edited, std::back_inserter(source.objects));
    std::vector<DesiredObject>& objects = hashed.objects[name];
    objects.reserve(source.objects.size());
    for (rules::Desired& desired : source.objects) objects.emplace_back(std::move(desired), rule_index, rule, owner);
    source.objects = std::vector<rules::Desired>();
  }
  return hashed;
}

DesiredPtr SourceTracker::set(DesiredObject desired, std::size_t source_uid, Gaps gaps) {
  const bool watched = gap_at_source(desired.key, gaps) != Gap::missed;
  return objects_.set_desired(origin_.hub, std::move(desired), source_uid, watched);
}

// For an entry that its source's result no longer has. Returns what stays in its place, if anything.
std::optional<SourceTracker::Tracked> SourceTracker::let_go(Tracked tracked, const HashedSources& hashed, bool unknown,
                                                            Gaps gaps) {
  const DesiredObject& last = *tracked.object;
  const auto found = hashed.sources.find(last.source);
  const rules::SourceResult* source = found != hashed.sources.end() ? &found->second : nullptr;
  const bool disowns = source != nullptr && (source->disowns || source->kept.contains(last.key));

  // What a failed source wanted last stays as it is: not pruned, not written, and not left to a rival source.
  const bool failed = source != nullptr ? source->state == SourceState::failed : unknown;
  if (failed && rules::is_owned(last.mode)) {
    DesiredObject resting = last;
    resting.mode = disowns || last.mode == Mode::frozen ? Mode::frozen : Mode::paused;
    tracked.object = set(std::move(resting), source == nullptr || source->is_one_object ? tracked.uid : 0, gaps);
    return tracked;
  }
  // Only a change of the source itself is a deletion, and only if a watch showed it.
  const bool source_changed =
      source == nullptr || source->state != SourceState::rendered || hash_of(source->version) != tracked.version;
  const Gap gap = source_changed ? gap_at_source(last.key, gaps) : Gap::missed;
  // A bundle of which every manifest is skipped is as good as deleted.
  const bool source_stays = source != nullptr && source->state == SourceState::rendered &&
                            (hash_of(source->uid) == tracked.uid || source->release.revision > last.revision) &&
                            !hashed.objects.at(last.source).empty();
  const Cause seen = rule_.has_bundles && !source_stays ? Cause::bundle_deleted : Cause::deleted;
  const Cause cause = gap == Gap::none ? seen : gap == Gap::replayed ? Cause::replayed : Cause::missing;
  withdrawals_.push_back({std::move(tracked.object), disowns ? Cause::disowned : cause});
  return std::nullopt;
}

void SourceTracker::replace(PartId id, HashedSources hashed, bool unknown, Gaps gaps) {
  rules::SourceResults& sources = hashed.sources;
  Part next;
  std::set<std::pair<const Entry*, std::string_view>> wanted;  // with the source
  for (auto& [name, source] : sources) {
    for (DesiredObject& desired : hashed.objects[name]) {
      DesiredPtr object = set(std::move(desired), source.is_one_object ? hash_of(source.uid) : 0, gaps);
      const Entry* entry = &*objects_.entries().find(object->key);
      const Tracked tracked{std::move(object), entry, hash_of(source.version), hash_of(source.uid)};
      if (wanted.emplace(entry, name).second) {
        next.entries.push_back(tracked);
      } else {
        std::ranges::replace_if(
            next.entries,
            [&](const Tracked& earlier) {
              return earlier.entry == entry && earlier.object->source == tracked.object->source;
            },
            tracked);
      }
    }
    if (source.reported) next.reported = reported_of(name, std::move(*source.reported));
  }

  Part& part = parts_[id];
  count_kinds(part.entries, -1);
  for (Tracked& tracked : part.entries) {
    if (wanted.contains({tracked.entry, tracked.object->source})) continue;
    if (auto resting = let_go(std::move(tracked), hashed, unknown, gaps)) next.entries.push_back(std::move(*resting));
  }
  count_kinds(next.entries, 1);
  part = std::move(next);
  if (part.entries.empty() && !part.reported) parts_.erase(id);
  note_troubles(id, sources);
  if (!unknown) note_release(id, sources);
}

void SourceTracker::note_release(PartId id, const rules::SourceResults& sources) {
  if (sources.empty() || sources.begin()->second.release.revision == 0) {
    has_new_releases_ |= releases_.erase(id) > 0;
    return;
  }
  AppRelease release{sources.begin()->second.release, sources.begin()->first};
  has_new_releases_ |= releases_[id] != release;
  releases_[id] = std::move(release);
}

std::optional<Releases> SourceTracker::take_new_releases() {
  if (!has_new_releases_) return std::nullopt;
  has_new_releases_ = false;
  Releases all;
  for (const auto& [id, release] : releases_) all.emplace(apply::source_id(release.source), release);
  return all;
}

std::unique_ptr<SourceTracker::Reported> SourceTracker::reported_of(const std::string& source,
                                                                    rules::Reported asked) const {
  auto reported = std::make_unique<Reported>(Reported{source, asked.generation, std::move(asked.outcome)});
  for (rules::Desired& carrier : asked.carriers)
    std::string().swap(reported->carriers.emplace_back(std::move(carrier), origin_.rule, rule_, objects_.owner()).body);
  return reported;
}

void SourceTracker::count_kinds(const std::vector<Tracked>& entries, int each) {
  if (!rule_.any_kind) return;
  for (const Tracked& tracked : entries) {
    if (!rules::is_owned(tracked.object->mode)) continue;
    const Kinds::value_type kind{tracked.object->api_version, tracked.object->key.kind};
    kinds_[kind] += each;
    if (kinds_[kind] == 0) kinds_.erase(kind);
  }
}

void SourceTracker::note_troubles(PartId id, const rules::SourceResults& sources) {
  SourceFailures failures;
  finalizing_.erase(id);
  for (const auto& [name, source] : sources) {
    if (!source.error.empty()) failures.errors[name] = source.error;
    failures.skipped.insert(source.skipped.begin(), source.skipped.end());
    if (source.state == SourceState::failed)
      add_failures(failures, {{}, {apply::source_id(name)}, source.named, source.mentioned, source.opaque, true});
    if (source.state == SourceState::finalizing) finalizing_[id].insert(source.named.begin(), source.named.end());
  }
  if (finalizing_.contains(id)) unconfirmed_.push_back(id);

  SourceFailures& known = failing_[id];
  if (known != failures) failures_.reset();
  known = std::move(failures);
  if (known == SourceFailures()) failing_.erase(id);
}

void SourceTracker::withdraw() {
  for (const auto& [object, cause] : std::exchange(withdrawals_, {}))
    objects_.remove_desired(origin_, object->key, object->source, cause);
  for (const PartId id : std::exchange(unconfirmed_, {})) {
    for (const Key& key : finalizing_.at(id)) objects_.confirm_deletion(origin_.hub, key);
  }
}

void SourceTracker::forget_deletions() {
  for (Withdrawal& each : withdrawals_) {
    if (each.cause != Cause::disowned) each.cause = Cause::missing;
  }
}

void SourceTracker::confirm_deletions() {
  for (const auto& [id, keys] : finalizing_) {
    for (const Key& key : keys) objects_.confirm_deletion(origin_.hub, key);
  }
}

const SourceFailures& SourceTracker::failures() {
  if (failures_) return *failures_;
  failures_.emplace();
  for (const auto& [id, of_part] : failing_) add_failures(*failures_, of_part);
  return *failures_;
}

std::vector<std::pair<const Entry*, const DesiredObject*>> SourceTracker::entries_of(PartId part) const {
  std::vector<std::pair<const Entry*, const DesiredObject*>> entries;
  if (!parts_.contains(part)) return entries;
  entries.reserve(parts_.at(part).entries.size());
  for (const Tracked& tracked : parts_.at(part).entries) entries.emplace_back(tracked.entry, tracked.object.get());
  return entries;
}

Kinds SourceTracker::owned_kinds() const {
  Kinds kinds;
  for (const auto& [kind, count] : kinds_) kinds.insert(kind);
  return kinds;
}

rules::Outcome SourceTracker::outcome_of_part(const OutcomeOf& outcome_of_entry, const Part& part) const {
  rules::OutcomeSum sum;
  for (const DesiredObject& carrier : part.reported->carriers) {
    const auto entry = objects_.entries().find(carrier.key);
    sum.add(carrier, entry != objects_.entries().end() ? outcome_of_entry(*entry, carrier) : rules::Outcome());
  }
  for (const Tracked& tracked : part.entries)
    sum.add(*tracked.object, outcome_of_entry(*tracked.entry, *tracked.object));
  return sum.total();
}

std::vector<rules::SourceStatus> SourceTracker::statuses(const OutcomeOf& outcome_of_entry) const {
  std::vector<rules::SourceStatus> statuses;
  statuses.reserve(parts_.size());
  for (const auto& [id, part] : parts_) {
    if (!part.reported) continue;
    const Reported& asked = *part.reported;
    statuses.push_back(
        {asked.source, asked.generation, asked.outcome ? *asked.outcome : outcome_of_part(outcome_of_entry, part)});
  }
  std::ranges::sort(statuses, {}, &rules::SourceStatus::source);
  return statuses;
}

}  // namespace hubtether::table
