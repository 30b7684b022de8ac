#include "allocated.h"

#include <algorithm>

#include "hubtether/core/field_path.h"
#include "hubtether/rules/injected.h"
#include "hubtether/rules/objects.h"
#include "hubtether/rules/sources.h"

namespace hubtether::rules {
namespace {

bool is_annotated(const Json& object, const char* key) { return at(object, "metadata", "annotations").contains(key); }

// Erases keys of the map at `path`, and the map too if that empties it.
void erase_from(Json& object, const FieldPath& path, std::initializer_list<const char*> keys) {
  Json* map = find_field(object, path);
  if (map == nullptr || !map->is_object()) return;
  for (const char* key : keys) map->erase(key);
  if (map->empty()) erase_field(object, path);
}

void erase_annotations(Json& object, std::initializer_list<const char*> keys) {
  erase_from(object, {"metadata", "annotations"}, keys);
}

// Erases the items of a list whose name is `start` and five random characters, and the list too if that empties it.
void erase_generated(Json& parent, const char* list, const std::string& start) {
  if (!at(parent, list).is_array()) return;
  const auto is_generated = [&](const Json& item) {
    return text_at(item, "name").starts_with(start) && text_at(item, "name").size() == start.size() + 5;
  };
  if (std::erase_if(parent[list].get_ref<Json::array_t&>(), is_generated) > 0 && parent[list].empty())
    parent.erase(list);
}

// Whether a manager other than Kubernetes' own controllers holds fields of the spec that pass the test. What admission
// fills in has no manager. Without managedFields there is no telling, and so the answer is yes.
template <typename Test>
bool is_authored(const Json& object, Test test) {
  const Json::array_t& managers = elements(at(object, "metadata", "managedFields"));
  return managers.empty() || std::ranges::any_of(managers, [&](const Json& entry) {
           return text_at(entry, "manager") != "kube-controller-manager" && test(at(entry, "fieldsV1", "f:spec"));
         });
}

void drop_service_addresses(Json& service) {
  if (text_at(service, "spec", "clusterIP") != "None") erase_from(service, {"spec"}, {"clusterIP"});
  erase_from(service, {"spec"}, {"clusterIPs", "ipFamilies", "healthCheckNodePort"});
  for (std::size_t i = 0; i < elements(at(service, "spec", "ports")).size(); ++i) {
    if (Json& port = service["spec"]["ports"][i]; port.is_object()) port.erase("nodePort");
  }
  erase_annotations(service, {"service.alpha.openshift.io/serving-cert-signed-by",
                              "service.beta.openshift.io/serving-cert-signed-by"});
}

void drop_account_secrets(Json& account) {
  account.erase("secrets");
  erase_generated(account, "imagePullSecrets", name_of(account) + "-dockercfg-");
  erase_annotations(account, {"openshift.io/internal-registry-pull-secret-ref"});
}

void drop_pod_placement(Json& pod) {
  erase_from(pod, {"spec"}, {"nodeName", "ephemeralContainers"});
  erase_annotations(pod,
                    {"cni.projectcalico.org/containerID", "cni.projectcalico.org/podIP", "cni.projectcalico.org/podIPs",
                     "k8s.ovn.org/pod-networks", "k8s.v1.cni.cncf.io/network-status", "openshift.io/scc"});
  if (!at(pod, "spec").is_object()) return;
  Json& spec = pod["spec"];
  erase_generated(spec, "imagePullSecrets", text_at(spec, "serviceAccountName") + "-dockercfg-");
  erase_generated(spec, "volumes", "kube-api-access-");
  for (const char* containers : {"containers", "initContainers"}) {
    if (!at(spec, containers).is_array()) continue;
    for (Json& container : spec[containers]) erase_generated(container, "volumeMounts", "kube-api-access-");
  }
}

// An author may reserve a volume for a claim by name. A controller that binds one names the claim's uid as well.
void drop_volume_binding(Json& volume) {
  const auto by_name_alone = [](const Json& spec) {
    return at(spec, "f:claimRef").contains("f:name") && !at(spec, "f:claimRef").contains("f:uid");
  };
  const bool reserved = !is_annotated(volume, "pv.kubernetes.io/bound-by-controller") &&
                        (!at(volume, "spec", "claimRef").contains("uid") || is_authored(volume, by_name_alone));
  if (!reserved) erase_from(volume, {"spec"}, {"claimRef"});
  erase_from(volume, {"spec", "claimRef"}, {"uid", "resourceVersion"});
  erase_annotations(volume, {"pv.kubernetes.io/bound-by-controller"});
}

void drop_claim_binding(Json& claim) {
  if (is_annotated(claim, "pv.kubernetes.io/bound-by-controller")) erase_from(claim, {"spec"}, {"volumeName"});
  if (!is_authored(claim, [](const Json& spec) { return spec.contains("f:storageClassName"); })) {
    erase_from(claim, {"spec"}, {"storageClassName"});
  }
  erase_annotations(claim, {"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
                            "volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner",
                            "volume.beta.kubernetes.io/storage-provisioner"});
}

void drop_job_selector(Json& job) {
  if (is_true(at(job, "spec", "manualSelector"))) return;
  erase_from(job, {"spec"}, {"selector"});
  const auto uid_labels = {"controller-uid", "batch.kubernetes.io/controller-uid"};
  erase_from(job, {"metadata", "labels"}, uid_labels);
  erase_from(job, {"spec", "template", "metadata", "labels"}, uid_labels);
}

}  // namespace

bool is_cluster_local(const Key& key, const Json& object) {
  if (!key.group.empty()) return false;
  if (key.kind == "ConfigMap") return key.name == "kube-root-ca.crt" || key.name == "openshift-service-ca.crt";
  if (key.kind != "Secret") return false;
  const bool for_an_account = is_annotated(object, "kubernetes.io/service-account.name") ||
                              is_annotated(object, "openshift.io/internal-registry-auth-token.service-account");
  const std::string& type = text_at(object, "type");
  return type == "kubernetes.io/service-account-token" || (type == "kubernetes.io/dockercfg" && for_an_account);
}

void drop_allocated(const Key& key, Json& object) {
  const auto is = [&](const char* group, const char* kind) { return key.kind == kind && key.group == group; };
  if (is("", "Service")) drop_service_addresses(object);
  if (is("", "ServiceAccount")) drop_account_secrets(object);
  if (is("", "Pod")) drop_pod_placement(object);
  if (is("", "PersistentVolume")) drop_volume_binding(object);
  if (is("", "PersistentVolumeClaim")) drop_claim_binding(object);
  if (is("batch", "Job")) drop_job_selector(object);
  if (is("", "Namespace")) {
    object.erase("spec");
    for (const char* range : openshift_ranges) erase_annotations(object, {range});
  }
  if (key.group == "apps") {
    for (const char* counter : revision_counters) erase_annotations(object, {counter});
  }
  for (const FieldPath& path : injected_fields(key, object)) {
    const Json& value = field_at(object, path);
    const bool filled_in = value.is_string() ? !text(value).empty() : !is_blank(value);
    if (filled_in) erase_field(object, path);
  }
}

}  // namespace hubtether::rules
