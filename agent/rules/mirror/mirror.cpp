#include "hubtether/core/names.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace {

// Every cluster makes its own of these.
bool is_cluster_local(const Key& key, const Json& object) {
  if (!key.group.empty()) return false;
  if (key.kind == "Secret") return text_at(object, "type") == "kubernetes.io/service-account-token";
  return key.kind == "ConfigMap" && (key.name == "kube-root-ca.crt" || key.name == "openshift-service-ca.crt");
}

// Erases keys of the map at `path`, and the map too if that empties it.
void erase_from(Json& object, const std::string& path, std::initializer_list<const char*> keys) {
  const Json::json_pointer pointer(path);
  if (!object.contains(pointer) || !object[pointer].is_object()) return;
  for (const char* key : keys) object[pointer].erase(key);
  if (object[pointer].empty()) object[pointer.parent_pointer()].erase(pointer.back());
}

void drop_service_addresses(Json& service) {
  if (text_at(service, "spec", "clusterIP") != "None") erase_from(service, "/spec", {"clusterIP"});
  erase_from(service, "/spec", {"clusterIPs", "ipFamilies", "healthCheckNodePort"});
  for (std::size_t i = 0; i < elements(at(service, "spec", "ports")).size(); ++i) {
    if (Json& port = service["spec"]["ports"][i]; port.is_object()) port.erase("nodePort");
  }
}

// What the source cluster's API server and controllers filled in, and the other's would refuse or fight over.
void drop_allocated(const Key& key, Json& object) {
  const auto is = [&](const char* group, const char* kind) { return key.kind == kind && key.group == group; };
  if (is("", "Service")) drop_service_addresses(object);
  if (is("", "ServiceAccount")) object.erase("secrets");
  if (is("", "Namespace")) object.erase("spec");
  if (is("", "PersistentVolume")) erase_from(object, "/spec/claimRef", {"uid", "resourceVersion"});
  if (is("", "PersistentVolumeClaim")) {
    if (at(object, "metadata", "annotations").contains("pv.kubernetes.io/bound-by-controller")) {
      erase_from(object, "/spec", {"volumeName"});
    }
    erase_from(object, "/metadata/annotations",
               {"pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
                "volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner",
                "volume.beta.kubernetes.io/storage-provisioner"});
  }
  if (key.group == "apps") {
    erase_from(object, "/metadata/annotations",
               {"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"});
  }
  if (is("batch", "Job") && !is_true(at(object, "spec", "manualSelector"))) {
    erase_from(object, "/spec", {"selector"});
    for (const char* labels : {"/metadata/labels", "/spec/template/metadata/labels"}) {
      erase_from(object, labels, {"controller-uid", "batch.kubernetes.io/controller-uid"});
    }
  }
}

SourceResult copy_of(Json object, const MirrorOptions& options) {
  const Side to = options.up ? Side::hub : Side::worker;
  const Key original = key_of(to, object);
  if (is_cluster_local(original, object)) return {};
  SourceResult result{.disowns = is_relocating(object)};
  if (!defect_of(object).empty()) result.fail(defect_of(object));
  if (is_terminating(object) && !result.disowns) result.state = SourceResult::State::terminating;

  object = portable(std::move(object));
  drop_allocated(original, object);
  if (!original.ns.empty() && !options.to_ns.empty()) object["metadata"]["namespace"] = options.to_ns;
  Desired& desired = result.objects.emplace_back(own(to, object, options.ns.empty() ? original.ns : ""));
  desired.adopt = options.adopt;
  if (result.state == SourceResult::State::failed) desired.mode = Mode::paused;
  if (result.disowns) desired.mode = Mode::frozen;
  return result;
}

}  // namespace

Rule mirror(std::string name, const MirrorOptions& options) {
  const Side from = options.up ? Side::worker : Side::hub;
  const Side to = options.up ? Side::hub : Side::worker;
  Rule rule{.name = std::move(name),
            .each = Rule::PerObject{{from, options.api_version, options.kind, options.ns, options.label_selector},
                                    [options](Json object) { return copy_of(std::move(object), options); }},
            .targets = {{to, options.api_version, options.kind, options.to_ns}},
            .permissions = {{from, options.api_version, options.kind, options.ns, read_verbs},
                            {to, options.api_version, options.kind, options.to_ns, owner_verbs}}};
  // The API server lets no one hand out rights that they lack, short of these two verbs.
  if (group_of(options.api_version) == "rbac.authorization.k8s.io") {
    const bool binding = options.kind.ends_with("Binding");
    const std::string ns = options.kind.starts_with("Cluster") ? "" : options.to_ns;
    for (const char* role : {"Role", "ClusterRole"}) {
      if (!binding && options.kind != role) continue;
      if (options.kind == "ClusterRoleBinding" && role == std::string_view("Role")) continue;
      rule.permissions.push_back({to, options.api_version, role, ns, {binding ? "bind" : "escalate"}});
    }
  }
  return rule;
}

}  // namespace hubtether::rules
