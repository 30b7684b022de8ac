#include "hubtether/plan/source_tracker.h"

#include <algorithm>

namespace hubtether::plan {
namespace {

using Cause = Orphan::Cause;
using SourceState = rules::SourceResult::State;

bool is_unlisted(const rules::SourceResults& sources, const std::string& name) {
  const auto whole_kind = sources.find(rules::all_sources_like(name));
  return whole_kind != sources.end() && whole_kind->second.state == SourceState::failed;
}

bool is_source_watched(const Key& key, SourceTracker::Gaps gaps) {
  return !gaps.at(static_cast<std::size_t>(key.side == Side::worker ? Side::hub : Side::worker));
}

SourceFailures failures_in(const rules::SourceResults& sources) {
  SourceFailures failures;
  for (const auto& [name, source] : sources) {
    if (!source.error.empty()) failures.errors[name] = source.error;
    if (source.state != SourceState::failed) continue;
    failures.incomplete = true;
    failures.named.insert(source.named.begin(), source.named.end());
    failures.mentioned.insert(source.mentioned.begin(), source.mentioned.end());
    failures.opaque |= source.opaque;
  }
  return failures;
}

}  // namespace

DesiredPtr SourceTracker::set(rules::Desired desired, const std::string& source_uid, Gaps gaps) {
  const bool watched = is_source_watched(desired.key, gaps);
  return objects_.set_desired(origin_.hub, DesiredObject(std::move(desired), origin_.rule, rule_), source_uid, watched);
}

// For an entry that its source's result no longer has. Returns what stays in its place, if anything.
std::optional<SourceTracker::Tracked> SourceTracker::withdraw(const Tracked& tracked,
                                                              const rules::SourceResults& sources, Gaps gaps) {
  const DesiredObject& last = *tracked.object;
  const auto found = sources.find(last.source);
  const rules::SourceResult* source = found != sources.end() ? &found->second : nullptr;
  const bool disowns = source != nullptr && (source->disowns || source->kept.contains(last.key));

  // What a failed source wanted last stays as it is: not pruned, not written, and not left to a rival source.
  const bool failed = source != nullptr ? source->state == SourceState::failed : is_unlisted(sources, last.source);
  if (failed && rules::is_owned(last.mode)) {
    rules::Desired resting = static_cast<const rules::Desired&>(last);
    resting.mode = disowns || last.mode == Mode::frozen ? Mode::frozen : Mode::paused;
    resting.edition = source != nullptr ? source->edition : rules::Edition();
    return Tracked{set(std::move(resting), tracked.uid, gaps), tracked.version, tracked.uid, tracked.written};
  }

  // Only a change of the source itself is a deletion, and only if a watch showed it.
  const bool source_changed =
      source == nullptr || source->state != SourceState::rendered || source->version != tracked.version;
  const bool seen = source_changed && is_source_watched(last.key, gaps);
  objects_.remove_desired(origin_, last.key, last.source,
                          disowns ? Cause::disowned
                          : seen  ? Cause::deleted
                                  : Cause::missing,
                          // A store shows the version of a deletion once, before it drops the source.
                          source != nullptr ? source->edition.edit.stamp : tracked.written);
  return std::nullopt;
}

SourceFailures SourceTracker::update(rules::SourceResults sources, Gaps gaps) {
  // First all that is wanted, so that an object which moves between sources is never without one.
  TrackedBySource next;
  for (auto& [name, source] : sources) {
    std::ranges::move(source.edited, std::back_inserter(source.objects));
    for (rules::Desired& desired : source.objects) {
      desired.edition.add(source.edition);
      DesiredPtr object = set(std::move(desired), source.uid, gaps);
      next[name][object->key] = {object, source.version, source.uid, source.edition.edit.stamp};
    }
  }
  for (const auto& [name, objects] : tracked_) {
    const auto still = next.find(name);
    for (const auto& [key, tracked] : objects) {
      if (still != next.end() && still->second.contains(key)) continue;
      if (auto resting = withdraw(tracked, sources, gaps)) next[name][key] = std::move(*resting);
    }
  }
  tracked_ = std::move(next);

  for (const auto& [name, source] : sources) {
    if (source.state != SourceState::finalizing) continue;
    for (const Key& key : source.named) objects_.confirm_deletion(origin_.hub, key);
  }
  return failures_in(sources);
}

}  // namespace hubtether::plan
