#include "hubtether/admin/inspect.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {

Task<std::vector<Json>> access_manifests(Session& session, rules::Side side, std::string user, bool offline) {
  const config::Config& config = session.config;
  const bool for_hub = side == rules::Side::hub;
  // The worker's kubeconfig may have yet to be written, with a token of the account that this prints.
  const bool worker_renews = config.worker.renews() || (config.worker.renew && !config.worker.mistake.empty());
  std::optional<kube::ServiceAccount> renewing;
  if (for_hub ? config.renews_a_hub_token() : worker_renews)
    renewing = user.empty() ? rbac::account_for(config, side) : kube::account_of_user(user);
  auto grants = rbac::grants_needed(config, side, {}, renewing);
  if (!offline && (for_hub || session.worker))
    grants = co_await (for_hub ? session.hubs[0] : *session.worker).grants_needed(config, side, renewing);
  co_return rbac::access_manifests(config, side, grants, user);
}

}  // namespace hubtether::admin
