// The status invariant: the agent shows the pin that the operator asked for, and no switch that did not happen.
#pragma once

#include "judge/shown_status.h"
#include "world/world.h"

namespace hubtether::sim {

// For an agent that has nothing left to store. The story sends a pin or an unpin only once the last has been answered.
void check_status(World& world, const ShownStatus& status);

}  // namespace hubtether::sim
