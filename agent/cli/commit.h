#pragma once

namespace hubtether::build_facts {

// Defined in a file that the build writes, so that a new commit compiles nothing else.
extern const char* const commit;

}  // namespace hubtether::build_facts
