#include <cstdio>

#include "commands.h"
#include "hubtether/core/yaml.h"
#include "rbac.h"

namespace hubtether::cli {

Task<int> manifests(const config::Config& config, const Options& options) {
  const rules::Side side = options.for_hub ? rules::Side::hub : rules::Side::worker;
  Scope scope;
  std::optional<kube::Client> server;
  if (!options.offline && options.for_hub) server.emplace(config.hubs[0].access, net::Peer::hub, scope);
  if (!options.offline && !options.for_hub && config.worker.access)
    server.emplace(*config.worker.access, net::Peer::worker, scope);
  std::optional<kube::ServiceAccount> renewing;
  // The worker's kubeconfig may have yet to be written, with a token of the account that this prints.
  const bool worker_renews = config.worker.renews() || (config.worker.renew && !config.worker.mistake.empty());
  if (options.for_hub ? config.renews_a_hub_token() : worker_renews)
    renewing = options.user.empty() ? account_for(config, side) : kube::account_of_user(options.user);
  const auto grants = co_await grants_needed(config, side, server ? &*server : nullptr, renewing);
  co_await scope.close();

  for (const Json& object : access_manifests(config, side, grants, options.user))
    std::fputs(("---\n" + to_yaml(object)).c_str(), stdout);
  co_return fine;
}

}  // namespace hubtether::cli
