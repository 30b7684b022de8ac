// Fields that each cluster's own controllers fill in, whatever a manifest says.
#pragma once

#include <array>

#include "hubtether/core/field_path.h"
#include "hubtether/rules/rule.h"

namespace hubtether::rules {

// Annotations of a Namespace.
inline constexpr std::array openshift_ranges{"openshift.io/sa.scc.mcs", "openshift.io/sa.scc.supplemental-groups",
                                             "openshift.io/sa.scc.uid-range"};

// Annotations of a workload, which `kubectl get -o yaml` carries into a manifest.
inline constexpr std::array revision_counters{"deployment.kubernetes.io/revision",
                                              "deprecated.daemonset.template.generation"};

bool is_aggregated_role(const Key& key, const Json& object);

// Those that the object has: revisions, an aggregated ClusterRole's rules, CA bundles that are blank or to be injected.
std::vector<FieldPath> injected_fields(const Key& key, const Json& object);

}  // namespace hubtether::rules
