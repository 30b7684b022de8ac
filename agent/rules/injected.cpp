#include "hubtether/rules/injected.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::rules {
namespace {

bool asks_for_injection(const Json& object) {
  return std::ranges::any_of(members(at(object, "metadata", "annotations")), [](const auto& annotation) {
    const auto& [key, value] = annotation;
    const bool cert_manager = key.starts_with("cert-manager.io/inject-");
    const bool openshift = key.starts_with("service.") && key.ends_with(".openshift.io/inject-cabundle");
    return (cert_manager || openshift) && value != "false";
  });
}

// Older tools write a line feed in base64, "Cg==", where the field may not be empty.
bool is_blank_bundle(const Json& bundle) { return trim(base64_decode(text(bundle)).value_or("?")).empty(); }

void find_ca_bundles(const Json& value, bool injected, FieldPath& path, std::vector<FieldPath>& found) {
  if (!value.is_structured()) return;
  for (const auto& [step, inner] : value.items()) {
    path.push_back(step);
    const bool is_bundle = step == "caBundle" && (inner.is_string() || inner.is_null());
    if (is_bundle && (injected || is_blank_bundle(inner))) found.push_back(path);
    if (step != "metadata" && step != "openAPIV3Schema") find_ca_bundles(inner, injected, path, found);
    path.pop_back();
  }
}

}  // namespace

bool is_aggregated_role(const Key& key, const Json& object) {
  return key.kind == "ClusterRole" && key.group == "rbac.authorization.k8s.io" &&
         !is_blank(at(object, "aggregationRule"));
}

std::vector<FieldPath> injected_fields(const Key& key, const Json& object) {
  std::vector<FieldPath> found;
  if (key.group.empty()) {
    if (key.kind != "ConfigMap") return found;
    if (asks_for_injection(object)) found.push_back({"data", "service-ca.crt"});
    if (at(object, "metadata", "labels", "config.openshift.io/inject-trusted-cabundle") == "true") {
      found.push_back({"data", "ca-bundle.crt"});
    }
  } else if (key.group == "apps") {
    for (const char* counter : revision_counters) found.push_back({"metadata", "annotations", counter});
  } else if (is_aggregated_role(key, object)) {
    found.push_back({"rules"});
  } else {
    FieldPath path;
    find_ca_bundles(object, asks_for_injection(object), path, found);
  }
  std::erase_if(found, [&](const FieldPath& path) { return find_field(object, path) == nullptr; });
  return found;
}

}  // namespace hubtether::rules
