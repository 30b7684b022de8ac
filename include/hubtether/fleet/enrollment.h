// The files and the rights that `enroll` gives one worker. Pure.
#pragma once

#include <map>

#include "hubtether/fleet/accounts.h"
#include "hubtether/fleet/fleet_file.h"
#include "hubtether/rbac/grants.h"

namespace hubtether::fleet {

inline constexpr const char* config_file = "config.yaml";
inline constexpr const char* values_file = "values.yaml";
inline constexpr const char* kubeconfig_file = "worker.kubeconfig";
inline constexpr const char* manifests_file = "worker.yaml";
inline constexpr const char* kubeconfig_script = "make-kubeconfig.sh";
inline std::string token_file(const std::string& hub) { return hub + "/token"; }

// What a service, a pod and an update have in common. `hubs` is parallel to the config's, and has no token for a hub
// that is down.
Json common_config(const FleetFile& file, const config::Config& config, const std::vector<rules::HubAccess>& hubs);

// By path within the worker's folder; most hold credentials.
std::map<std::string, std::string> files_for(const FleetFile& file, const config::Config& config,
                                             const std::vector<rules::HubAccess>& hubs, Serial serial,
                                             const crypto::SigningKey& key, Serial salt);
// Those that stand in for the worker's kubeconfig when `enroll` has no way to the worker.
std::map<std::string, std::string> files_for_site(const FleetFile& file, const config::Config& config,
                                                  const std::vector<rbac::Grant>& grants, Duration token_lifetime);
bool is_generated(std::string_view content);  // by one of those two, as its heading says

// With the label by which they are found again. Others may use the namespaces too, so those get none.
std::vector<Json> enrolled_manifests(const config::Config& config, rules::Side side,
                                     const std::vector<rbac::Grant>& grants, const std::string& enrollment,
                                     const AccountSpec& spec = {});

std::vector<Json> mailbox_objects(const config::Record& record);  // that a hub may have for this worker
Json update_object(const config::Record& record);                 // one of those
Serial posted_serial(const Json& update_object);

std::vector<rbac::Grant> grants_for(const FleetFile& file, const config::Config& config, rules::Side side,
                                    const rbac::Discovery& discovery, bool renews, Serial generation = 0);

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

// Warnings of what the fleet file opens to every worker, or to whoever writes a shared bundle.
std::vector<std::string> exposures_of(const FleetFile& file, const config::Config& config,
                                      const rbac::Discovery& discovery);

}  // namespace hubtether::fleet
