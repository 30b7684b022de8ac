// The fleet's key, as `fleet enroll` needs it.
#pragma once

#include "hubtether/admin/fleet_update.h"

namespace hubtether::admin {

// It makes the key if there is none, and warns if the fleet's workers trust another.
Result<fleet::FleetKeys> keys_for_enrolling(FleetSession& session, const std::string& path);

}  // namespace hubtether::admin
