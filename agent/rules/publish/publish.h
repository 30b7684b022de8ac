// What the parts of the publish rule share.
#pragma once

#include <optional>
#include <string>

#include "hubtether/rules/inputs.h"

namespace hubtether::rules::publish_rule {

inline void set_or_erase(Json& map, const char* key, const std::string& value) {
  if (!value.empty()) map[key] = value;
  if (value.empty() && map.is_object()) map.erase(key);
}

// What kubeconfig_for() was given; nothing for any other text.
std::optional<HubAccess> access_in(const std::string& kubeconfig);

// Which running readers would stop working, now or later, if the same hub's credential or CA changed like this.
enum class Breaks { none, copies, all };
Breaks what_breaks(const HubAccess& before, const HubAccess& after);

// False only if the pod gets its credential from `secret` in no other way than as files that the kubelet replaces.
bool may_copy_credential(const Json& pod_spec, const std::string& secret);

}  // namespace hubtether::rules::publish_rule
