#include "take_snapshot.h"

#include <algorithm>

namespace hubtether::engine {

Snapshot take_snapshot(const SourceCache& cache, const std::string& key, const RenderedGroup& group,
                       const table::SourceTracker& tracker) {
  Snapshot snapshot{.is_for_worker = tracker.is_for_worker(group.part)};
  const std::string ns = key.substr(0, key.find('/'));
  for (const auto& [name, summary] : cache.members_of(key)) {
    const PackedObject& object = cache.packed(rules::cache_key(ns, name));
    if (is_terminating(summary)) continue;
    const bool stands = snapshot.is_for_worker && std::ranges::count(group.chosen, &object) > 0;
    snapshot.sources.push_back({{cache.spec().api_version, cache.spec().kind, ns, name}, object, stands});
  }
  for (const SourceCache* named : group.named) {
    const rules::WatchSpec& spec = named->spec();
    const rules::SourceRef ref{spec.api_version, spec.kind, spec.ns, spec.name};
    if (const std::string its_key = rules::cache_key(spec.ns, spec.name);
        named->has(its_key) && snapshot.find(ref) == nullptr)
      snapshot.sources.push_back({ref, named->packed(its_key)});
  }
  bool is_at_rest = true;
  for (const auto& [entry, desired] : tracker.entries_of(group.part)) {
    snapshot.objects.push_back({holds::key_id(*entry), desired->content.id, entry->second.history.content.id});
    is_at_rest &= rules::is_at_rest(desired->mode);
  }
  std::ranges::sort(snapshot.objects, {}, &Snapshot::Object::key);
  snapshot.has_failed = is_at_rest && (tracker.has_failed(group.part) || !snapshot.objects.empty());
  return snapshot;
}

}  // namespace hubtether::engine
