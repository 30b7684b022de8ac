// Others may write to an object faster than its version can be learnt. A JSON patch still gets through, safely, if it
// tests only the fields that it changes.
#pragma once

#include "hubtether/core/field_path.h"

namespace hubtether {

// What a step at this path depends on: the outermost list on the way, as its items may move, or the first missing map.
FieldPath footprint(const Json& live, FieldPath path);

// `steps`, on the condition that the object is the same one, and that their footprints are as in `live`.
Json guarded(const Json& live, const Json& steps);

// The steps from one version of an object to another, without its status and the server's own bookkeeping.
Json content_steps(const Json& live, Json after);

// An API server's `test` compares text byte for byte, so this escapes what Go does.
std::string dump_steps(const Json& steps);

}  // namespace hubtether
