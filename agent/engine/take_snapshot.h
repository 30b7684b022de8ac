// Takes the snapshot of a group that has just been rendered, or has not changed since.
#pragma once

#include "hubtether/engine/snapshot.h"
#include "hubtether/engine/source_cache.h"

namespace hubtether::engine {

struct RenderedGroup {
  table::SourceTracker::PartId part;
  const std::vector<const PackedObject*>& chosen;
  const std::vector<const SourceCache*>& named;
};

Snapshot take_snapshot(const SourceCache& cache, const std::string& key, const RenderedGroup& group,
                       const table::SourceTracker& tracker);

}  // namespace hubtether::engine
