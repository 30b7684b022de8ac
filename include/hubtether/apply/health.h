// Whether an object is ready, by Kubernetes' own conventions, as kstatus has them. Pure.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::apply {

// Empty if it is ready, or if its kind has no way to say.
std::string why_unhealthy(const rules::Key& key, const Json& object);

// A workload whose pods are not yet all of its latest content, and available.
bool is_rolling_out(const rules::Key& key, const Json& object);

}  // namespace hubtether::apply
