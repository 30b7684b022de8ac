#include "hubtether/fleet/grants.h"

#include <algorithm>

namespace hubtether::fleet {

std::vector<rbac::Grant> grants_for(const FleetFile& file, const config::Config& config, rules::Side side,
                                    const rbac::Discovery& discovery, bool renews) {
  const auto renewing = renews ? std::optional(rbac::account_for(config, side)) : std::nullopt;
  auto grants = rbac::grants_needed(config, side, discovery, renewing);
  const bool publishes = !config.publish_secrets.empty() || !config.publish_files.empty();
  if (side == rules::Side::hub && publishes && file.hub_kind() == HubKind::kubeslice)
    std::ranges::move(rbac::stock_worker_grants(config.record.ns), std::back_inserter(grants));
  return grants;
}

std::vector<std::string> shared_by_all(const FleetFile& file, const rbac::Discovery& discovery) {
  const auto reach_of = [&](const char* worker) {
    std::set<std::string> reach;
    const config::Config config = file.config_for(worker).value_or(file.common());
    for (const rbac::Grant& grant : grants_for(file, config, rules::Side::hub, discovery, false)) {
      if (grant.subresource.empty()) reach.insert(grant.str());
    }
    return reach;
  };
  std::vector<std::string> shared;
  std::ranges::set_intersection(reach_of("x"), reach_of("y"), std::back_inserter(shared));
  return shared;
}

}  // namespace hubtether::fleet
