// What a cluster's API server and controllers filled in, and another's would refuse or fight over.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::rules {

// Every cluster makes its own of these.
bool is_cluster_local(const Key& key, const Json& object);

// `object` must still have its managedFields, which tell what its author wrote.
void drop_allocated(const Key& key, Json& object);

}  // namespace hubtether::rules
