// The rules that a config can ask for.
#pragma once

#include <string>
#include <vector>

#include "hubtether/rules/inputs.h"

namespace hubtether::rules {

struct MirrorOptions {
  std::string api_version, kind, label_selector, ns, to_ns;
  bool up = false;
  bool adopt = false;
  bool operator==(const MirrorOptions&) const = default;
};
Rule mirror(std::string name, const MirrorOptions& options);

struct BundleOptions {
  std::string kind = "ConfigMap";  // or Secret
  std::string ns, label_selector;
  std::string to_ns = "default";        // for manifests that name none
  std::vector<std::string> namespaces;  // the only ones that it may write in; empty for the whole cluster
  bool adopt = false;
  bool operator==(const BundleOptions&) const = default;
};
Rule bundle(std::string name, const BundleOptions& options);

struct KubeSliceOptions {
  std::vector<std::string> excluded_namespaces{"default",     "istio-system", "kube-node-lease",
                                               "kube-public", "kube-system",  "kubeslice-system"};
  bool operator==(const KubeSliceOptions&) const = default;
};
// `hub_ns` is the record's namespace. The record is KubeSlice's Cluster.
Rule kubeslice(std::string name, const std::string& hub_ns, const KubeSliceOptions& options = {});

struct SecretName {
  std::string ns, name;
  auto operator<=>(const SecretName&) const = default;
};
struct SyncSetsOptions {
  std::set<SecretName> secrets;  // those on the hub that it asks the right to read
  bool operator==(const SyncSetsOptions&) const = default;
};
// `hub_ns` is the record's namespace.
Rule sync_sets(std::string name, const std::string& hub_ns, const SyncSetsOptions& options = {});

// The collections that the rule reads its sets from, whether one is for this record, and the hub's Secrets that it
// maps.
std::vector<WatchSpec> sync_set_collections(const std::string& hub_ns);
bool set_applies(const Json& set, const Json& record);
std::set<SecretName> secrets_mapped_in(const Json& set);
inline std::set<SecretName> secrets_mapped_by(const Json& set, const Json& record) {
  return set_applies(set, record) ? secrets_mapped_in(set) : std::set<SecretName>();
}

struct Workload {
  std::string kind, name;  // Deployment, DaemonSet or StatefulSet
  bool operator==(const Workload&) const = default;
};
struct PublishOptions {
  std::string ns, secret;
  std::vector<Workload> restart;
  bool operator==(const PublishOptions&) const = default;
};
Rule publish(std::string name, const std::vector<PublishOptions>& secrets);

// A kubeconfig that needs no other file. client-go prefers `token_file`, if there is one, and keeps rereading it.
std::string kubeconfig_for(const HubAccess& access, const std::string& token_file = "",
                           const std::string& name = "hub");

}  // namespace hubtether::rules
