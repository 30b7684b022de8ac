// The files that `enroll` leaves for one worker. Pure.
#pragma once

#include <map>

#include "hubtether/fleet/fleet_file.h"
#include "hubtether/rules/rule.h"

namespace hubtether::fleet {

inline constexpr const char* config_file = "config.yaml";
inline constexpr const char* values_file = "values.yaml";
inline std::string token_file(const std::string& hub) { return hub + "/token"; }

// By path within the worker's folder; most hold credentials. `hubs` is parallel to the config's, and has no token for
// a hub that is down.
std::map<std::string, std::string> files_for(const FleetFile& file, const config::Config& config,
                                             const std::vector<rules::HubAccess>& hubs, const rules::HubAccess& worker);

}  // namespace hubtether::fleet
