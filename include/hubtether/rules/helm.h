// What Helm's annotations ask for, in the manifests that `helm template` prints.
#pragma once

#include <string>

#include "hubtether/core/json.h"

namespace hubtether::rules::helm {

bool is_hook(const Json& manifest);

// Why Helm would create it neither at an install nor at an upgrade; empty if it would.
std::string why_skipped(const Json& manifest);

bool asks_to_be_kept(const Json& manifest);

}  // namespace hubtether::rules::helm
