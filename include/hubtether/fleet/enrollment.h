// The files and the rights that `enroll` gives one worker. Pure.
#pragma once

#include <map>

#include "hubtether/fleet/fleet_file.h"
#include "hubtether/rbac/grants.h"

namespace hubtether::fleet {

inline constexpr const char* config_file = "config.yaml";
inline constexpr const char* values_file = "values.yaml";
inline std::string token_file(const std::string& hub) { return hub + "/token"; }

// By path within the worker's folder; most hold credentials. `hubs` is parallel to the config's, and has no token for
// a hub that is down.
std::map<std::string, std::string> files_for(const FleetFile& file, const config::Config& config,
                                             const std::vector<rules::HubAccess>& hubs, const rules::HubAccess& worker);

std::vector<rbac::Grant> grants_for(const FleetFile& file, const config::Config& config, rules::Side side,
                                    const rbac::Discovery& discovery, bool renews);

// What is known of who holds a worker's name, when it is to be given to the cluster at hand.
struct NameHolder {
  std::string cluster_id;      // of the cluster at hand
  std::vector<Json> accounts;  // the worker's ServiceAccount on each hub that has one
  bool has_reported = false;
  bool is_enrolled_here = false;  // the cluster at hand has what `enroll` makes for this worker
  bool has_agent_here = false;    // or else some agent's Lease
};

// Silence frees no name: a cluster that is off comes back with its tokens.
bool is_another_cluster(const NameHolder& holder);
bool is_issued_to(const Json& account, const std::string& cluster_id);

// What on a hub every worker can reach, for people. RBAC knows names and namespaces, and no label selectors.
std::vector<std::string> shared_by_all(const FleetFile& file, const rbac::Discovery& discovery);

}  // namespace hubtether::fleet
