// What a cluster's API server and controllers fill in, which another's would refuse or fight over.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::rules {

// `object` must still have its managedFields, which tell what its author wrote.
void drop_allocated(const Key& key, Json& object);

}  // namespace hubtether::rules
