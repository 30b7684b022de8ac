// Works out, from an object on the worker, the source that a mirror made it from. Pure.
#pragma once

#include "hubtether/plan/ownership.h"

namespace hubtether::plan {

struct RebuiltSource {
  Json manifest;
  bool is_exact = false;  // the rule makes of it the very content that the worker has, so nothing would be written
};

// `ns` is the source's namespace. `policy` is what the hub's older source asks for: the worker does not show that.
RebuiltSource rebuild_source(const Json& live, const rules::Rule& rule, const std::string& ns,
                             const rules::Policy& policy);

// Whether `kubectl apply` of `newer` might leave something of `older` in place.
bool needs_removals(const Json& older, const Json& newer);

}  // namespace hubtether::plan
