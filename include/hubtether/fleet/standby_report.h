// What `fleet sync --watch` says of the hubs: in /status, in /metrics and in its log. Pure.
#pragma once

#include "hubtether/fleet/replica.h"

namespace hubtether::fleet {

Json to_json(const std::vector<StandbyStatus>& hubs);
std::string metrics_text(const std::vector<StandbyStatus>& hubs);
std::string trouble_of(const StandbyStatus& hub);  // empty if there is none

}  // namespace hubtether::fleet
