// How a write changes an object, and who owns its fields afterwards. Maps are merged by key, and lists are atomic.
#pragma once

#include <optional>
#include <string>

#include "hubtether/core/json.h"

namespace hubtether::sim {

// Nothing if a step fails. As in Kubernetes, a test for null passes on an absent field.
std::optional<Json> json_patched(Json object, const Json& steps);

// A forced server-side apply. `live` is null if the object does not exist.
Json applied(const Json& live, const Json& manifest, const std::string& manager);

// For every other write: `manager` takes the fields that it changed from whoever had them.
void track_update(const Json& live, Json& updated, const std::string& manager);

}  // namespace hubtether::sim
