// What a worker's report means: whether it is well, and which hubs it could follow. Pure.
// Each text completes "worker-1: ...", and an empty one means that nothing is wrong.
#pragma once

#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

// What `fleet status` exits 1 for, and what it only mentions.
std::vector<std::string> problems_of(const Member& member, const FleetFile& file);
std::vector<std::string> notes_on(const Member& member);

// The hubs that it reaches, can read, and knows not to be behind. None if it is silent.
std::vector<std::string> followable_by(const Member& member, const FleetFile& file);

// Why a promotion of that hub would leave the worker behind.
std::string obstacle_to(const Member& member, const FleetFile& file, std::size_t hub);

// What that hub lacks or has older. A report that does not tell is no proof that it has everything.
std::string lag_of(const hub::WorkerReport& report, const std::string& hub);

}  // namespace hubtether::fleet
