// Finds the sources that a hub lacks or has older: those of mirrors from the worker's objects, and the rest in the
// archive.
#pragma once

#include "hubtether/engine/engine.h"

namespace hubtether::engine {

struct RescueSink {
  std::function<bool(rules::Offer)> offer;  // false if it has no room for more
  std::function<void(rules::Loss)> loss;
};

// Rules whose sources on that hub are not all known are left out. It fails if an object cannot be read.
Task<Result<>> find_missed_sources(Engine& engine, std::size_t hub, RescueSink sink, Stop stop);

}  // namespace hubtether::engine
