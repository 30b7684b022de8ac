// A busy object can change faster than its resourceVersion can be read, so an update would always conflict. A JSON
// patch that tests only the fields that it changes is safe, and does not conflict.
#pragma once

#include "hubtether/core/field_path.h"

namespace hubtether {

// The path that a step must test: the outermost list above it, whose items may move, or the first missing map.
FieldPath footprint(const Json& live, FieldPath path);

// `steps`, with tests that the object is the same one and that their footprints are as in `live`.
Json guarded(const Json& live, const Json& steps);

// The steps from one version of an object to another, without its status and the server's own bookkeeping.
Json content_steps(const Json& live, Json after);

// An API server's `test` compares text byte for byte, so this escapes what Go does.
std::string dump_steps(const Json& steps);

}  // namespace hubtether
