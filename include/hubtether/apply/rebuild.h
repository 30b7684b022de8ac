// Works out, from an object on the worker, the source that a mirror made it from. Pure.
#pragma once

#include "hubtether/apply/ownership.h"

namespace hubtether::apply {

struct RebuiltSource {
  Json manifest;
  Json before;  // the hub's older source, if `kubectl apply` of the manifest alone might leave some of that in place
  bool is_exact = false;  // the rule makes of it the very content that the worker has, so nothing would be written
};

// Whether `kubectl apply` of `newer` might leave some of `older` in place.
bool needs_removals(const Json& older, const Json& newer);

// `ns` is the source's namespace. `older` is what the hub has, or null. It supplies what the worker does not show.
RebuiltSource rebuild_source(const Json& live, const rules::Rule& rule, const std::string& ns,
                             const DesiredObject* older, const Owner& owner);

}  // namespace hubtether::apply
