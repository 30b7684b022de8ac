// The holds by name, stored beside the state for the commands to read. The agent decides nothing by it.
#pragma once

#include "hubtether/holds/held_objects.h"

namespace hubtether::state {

struct HoldListing {
  holds::HoldList holds;
  std::size_t unlisted = 0;           // held, but without room for a name here, or not yet seen by name
  std::vector<std::string> warnings;  // about places where leftovers cannot be looked for
  WallTime at;                        // when the timers were read
  Duration timers_current_for{};      // the agent stores them again within this time

  bool empty() const { return holds.empty() && unlisted == 0 && warnings.empty(); }
};

HoldListing after(Duration passed, HoldListing listing);  // with that much less on the timers that are counting

// Gzipped JSON. Names that do not fit into `room` bytes are counted as unlisted.
std::string encode(HoldListing listing, std::size_t room);
// Only a warning if it is damaged: the agent stores it again.
HoldListing decode_listing(std::string_view stored);

}  // namespace hubtether::state
