// Writes a source on a hub, but only over the version that was judged.
#pragma once

#include "hubtether/admin/cluster.h"
#include "hubtether/rules/sources.h"

namespace hubtether::admin {

inline constexpr const char* source_manager = "hubtether-fleet-sync";
inline constexpr std::size_t sources_at_once = 8;

struct SourceWrite {
  rules::SourceRef source;
  Json manifest;        // null to delete it
  std::string version;  // that the hub has; empty if it has none
  Json anchors;         // the metadata that must stay
  std::function<bool()> permitted;
};

// The object as it is stored; null after a deletion. It creates a namespace that is missing. The status 409 says that
// the hub has another version.
Task<Result<Json>> write_source(Cluster& hub, SourceWrite write);

Task<Result<Json>> read_source(Cluster& hub, rules::SourceRef source);  // null if there is none

}  // namespace hubtether::admin
