// The rights that `enroll` gives a worker. Pure.
#pragma once

#include "hubtether/fleet/fleet_file.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::fleet {

std::vector<rbac::Grant> grants_for(const FleetFile& file, const config::Config& config, rules::Side side,
                                    const rbac::Discovery& discovery, bool renews);

// What on a hub every worker can reach, for people. RBAC knows names and namespaces, and no label selectors.
std::vector<std::string> shared_by_all(const FleetFile& file, const rbac::Discovery& discovery);

}  // namespace hubtether::fleet
