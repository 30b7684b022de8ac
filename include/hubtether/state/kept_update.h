// The update in force, which is kept in the Secret with the hubs' tokens. agent/state/README.md has the format.
#pragma once

#include "hubtether/core/update.h"
#include "hubtether/kube/client.h"

namespace hubtether::state {

KeptUpdate update_in(const Json& secret);  // with the serial 0 if it has none

// Gives the whole Secret.
Task<Result<Json>> store_update(kube::Client& worker, std::string ns, KeptUpdate kept, std::function<bool()> permitted,
                                Stop stop);

}  // namespace hubtether::state
