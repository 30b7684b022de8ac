// The status invariant: the agent shows the pin and the pause that were asked for, and no switch that did not happen.
#pragma once

#include "judge/shown_status.h"
#include "world/world.h"

namespace hubtether::sim {

// For an agent that has nothing left to store. The story sends a pin or an unpin only once the last has been answered.
void check_status(World& world, const ShownStatus& status);

// Whether the agent has confirmed a pause that has yet to end, and nobody has asked for anything else since.
bool is_paused(const World& world);

}  // namespace hubtether::sim
