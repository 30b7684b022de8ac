// Faults that the simulator plants in the agent, to show that its judge notices them. Each leaves one safeguard out.
//
// Include this only in .cpp files. The simulator compiles those again with HUBTETHER_PLANTED_FAULTS; in every other
// build is_planted() is a constant, and no fault is in the binary.
#pragma once

namespace hubtether {

enum class Plant {
  none,
  fence,
  freeze,
  memory,
  hold,
  mass_limit,
  lease,
  relist,
  proof,
  guard,
  replay,
  clinging,
  revision
};

#ifdef HUBTETHER_PLANTED_FAULTS
inline thread_local Plant planted_fault = Plant::none;
inline bool is_planted(Plant fault) { return fault == planted_fault; }
#else
static constexpr bool is_planted(Plant /*fault*/) { return false; }
#endif

}  // namespace hubtether
