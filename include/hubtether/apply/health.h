// Whether an object is ready, by Kubernetes' own conventions for workloads, Jobs and conditions. Pure.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::apply {

// Empty if it is ready, or if its kind has no way to say.
std::string why_unhealthy(const rules::Key& key, const Json& object);

}  // namespace hubtether::apply
