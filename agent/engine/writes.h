// The two ways to write an object, and what each would change in one that has been read.
#pragma once

#include "object_api.h"

namespace hubtether::engine {

// apply.cpp: makes an object that is to be the agent's what is desired.
Task<Result<>> apply_object(ObjectApi& api);
Task<Result<std::vector<std::string>>> preview_apply(ObjectApi& api);

// patches.cpp: sends those of an entry's patches that are not in effect.
Task<Result<>> patch_object(ObjectApi& api);
Task<Result<std::vector<std::string>>> preview_patches(ObjectApi& api);

}  // namespace hubtether::engine
