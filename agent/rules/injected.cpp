#include "hubtether/rules/injected.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::rules {
namespace {

constexpr std::string_view ca_bundle = "caBundle";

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

bool has_fields(const Json& value) { return value.is_structured() && !value.empty(); }

void find_ca_bundles(const Json& value, bool injected, FieldPath& path, std::vector<FieldPath>& found) {
  const auto look_into = [&](std::string step, const Json& inner) {
    path.push_back(std::move(step));
    find_ca_bundles(inner, injected, path, found);
    path.pop_back();
  };
  for (std::size_t index = 0; index < elements(value).size(); ++index) {
    if (has_fields(value[index])) look_into(std::to_string(index), value[index]);
  }
  for (const auto& [name, inner] : members(value)) {
    if (name == ca_bundle && (inner.is_string() || inner.is_null()) && (injected || is_blank_bundle(inner)))
      found.emplace_back(path).push_back(name);
    if (has_fields(inner) && name != "metadata" && name != "openAPIV3Schema") look_into(name, inner);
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
