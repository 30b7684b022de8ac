// One run of the simulator: a seed or a short history goes in, and an outcome comes out. tests/sim/README.md describes
// the model.
#pragma once

#include "hubtether/core/planted.h"
#include "story/short_history.h"

namespace hubtether::sim {

// They share nothing with other threads, so several may run at once.
Outcome simulate(Genre genre, std::uint64_t seed, Plant plant, std::ostream* trace = nullptr);
Outcome simulate(const ShortHistory& history, Plant plant, std::ostream* trace = nullptr);

}  // namespace hubtether::sim
