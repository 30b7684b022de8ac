// The kinds that every simulated cluster serves. To add one, define it and list it in all_kinds.
#pragma once

#include <array>
#include <string_view>

namespace hubtether::sim {

struct Kind {
  std::string_view api_version, name, plural;
  bool namespaced = true;
  bool custom = false;  // it has a generation and a status subresource, and its list items name their kind
};

inline constexpr Kind config_maps{"v1", "ConfigMap", "configmaps"};
inline constexpr Kind secrets{"v1", "Secret", "secrets"};
inline constexpr Kind events{"v1", "Event", "events"};
inline constexpr Kind leases{"coordination.k8s.io/v1", "Lease", "leases"};
inline constexpr Kind clusters{"controller.kubeslice.io/v1alpha1", "Cluster", "clusters", true, true};
inline constexpr Kind sync_sets{"hive.openshift.io/v1", "SyncSet", "syncsets", true, true};
inline constexpr Kind selector_sync_sets{"hive.openshift.io/v1", "SelectorSyncSet", "selectorsyncsets", false, true};
inline constexpr Kind cluster_syncs{"hiveinternal.openshift.io/v1alpha1", "ClusterSync", "clustersyncs", true, true};

inline constexpr std::array all_kinds{&config_maps,        &secrets,      &events, &leases, &clusters, &sync_sets,
                                      &selector_sync_sets, &cluster_syncs};

}  // namespace hubtether::sim
