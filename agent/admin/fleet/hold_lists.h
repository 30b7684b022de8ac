// Reads the list of holds that a worker's report names.
#pragma once

#include "hubtether/admin/remote.h"

namespace hubtether::admin {

struct HoldListOnHub {
  state::HoldListing listing;
  bool is_current = false;  // it is the one that the report names, and has all that the report counts
};

// From the first hub that has the current one. Else any that was found, or an empty one.
Task<HoldListOnHub> read_hold_list(FleetSession& session, std::string worker);

}  // namespace hubtether::admin
