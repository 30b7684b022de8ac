// One run of the simulator: a seed goes in, and an outcome comes out. docs/simulator.md describes the model.
#pragma once

#include "hubtether/core/planted.h"
#include "outcome.h"

namespace hubtether::sim {

// Shares nothing with other threads, so several may run at once.
Outcome simulate(std::uint64_t seed, Plant plant, std::ostream* trace = nullptr);

}  // namespace hubtether::sim
