#include "hubtether/rules/kinds.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::rules {
namespace {

bool has_word(std::string_view words, std::string_view word) { return std::ranges::count(split(words, ' '), word) > 0; }

}  // namespace

std::string usual_plural(const std::string& kind) {
  std::string plural = lowercase(kind);
  const auto ends = [&](std::initializer_list<const char*> endings) {
    return std::ranges::any_of(endings, [&](const char* ending) { return plural.ends_with(ending); });
  };
  if (ends({"y"}) && !ends({"ay", "ey", "oy", "uy"})) return plural.replace(plural.size() - 1, 1, "ies");
  if (ends({"endpoints"})) return plural;
  return plural + (ends({"s", "x", "z", "ch", "sh"}) ? "es" : "s");
}

bool is_known_cluster_scoped(const std::string& group, const std::string& kind) {
  if (group == "hive.openshift.io") return kind == "SelectorSyncSet";
  return is_built_in(group) &&
         has_word(
             "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding "
             "CustomResourceDefinition DeviceClass FlowSchema IPAddress IngressClass MutatingWebhookConfiguration "
             "Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration ResourceSlice RuntimeClass "
             "ServiceCIDR StorageClass ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
             "ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass",
             kind);
}

bool is_built_in(const std::string& group) {
  const auto is_among = [&](std::string_view names, std::string_view suffix) {
    return group.ends_with(suffix) && has_word(names, std::string_view(group).substr(0, group.size() - suffix.size()));
  };
  return group.empty() || is_among("apps autoscaling batch policy", "") ||
         is_among(
             "admissionregistration apiextensions apiregistration certificates coordination discovery events "
             "flowcontrol.apiserver networking node rbac.authorization resource scheduling storage",
             ".k8s.io") ||
         is_among("apps build image oauth project route template user", ".openshift.io");
}

bool is_workload(const Key& key) {
  if (key.group.empty()) return key.kind == "Pod" || key.kind == "ReplicationController";
  return key.group == "batch" || (key.group == "apps" && key.kind != "ControllerRevision");
}

bool is_server_extension(const Key& key) {
  return is_built_in(key.group) && (key.kind.ends_with("WebhookConfiguration") || key.kind == "APIService");
}

bool is_cascading(const Key& key) {
  if (key.group == "apiextensions.k8s.io") return key.kind == "CustomResourceDefinition";
  return key.group.empty() &&
         (key.kind == "Namespace" || key.kind == "PersistentVolume" || key.kind == "PersistentVolumeClaim");
}

}  // namespace hubtether::rules
