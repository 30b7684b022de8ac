#include "hubtether/admin/logins.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/state/kept_update.h"
#include "hubtether/state/tokens.h"

namespace hubtether::admin {

Result<kube::Access> own_access(const std::string& kubeconfig, const std::string& context) {
  if (!kubeconfig.empty()) return kube::access_by_kubeconfig(kubeconfig, context);
  const std::string list = environment("KUBECONFIG");
  if (list.empty()) return fail("--context needs --kubeconfig or $KUBECONFIG");
  const auto access = kube::access_by_kubeconfig_list(list, context);
  return access ? access : fail("KUBECONFIG", access.error());
}

Result<kube::Access> administrator_access(const config::Config& config, const config::Hub& hub, kube::Access access) {
  const Url& endpoint = access.route.endpoint;
  if (endpoint == hub.access.route.endpoint) {
    const auto own_proxy = access.route.proxy;
    access.route = hub.access.route;
    if (own_proxy) access.route.proxy = own_proxy;
    return access;
  }
  const bool another_hub =
      std::ranges::any_of(config.hubs, [&](const auto& other) { return other.access.route.endpoint == endpoint; });
  if (!another_hub && net::share_a_certificate(ca_of(access).value_or(""), ca_of(hub.access).value_or("")))
    return access;
  return fail(fmt::format("{} is a kubeconfig for {}, which is not {}", access.kubeconfig, endpoint.str(), hub.name));
}

Result<kube::Access> Contexts::access_to(const std::string& cluster) const {
  const bool is_given = !kubeconfig.empty() || !environment("KUBECONFIG").empty();
  auto access = own_access(is_given ? kubeconfig : environment("HOME") + "/.kube/config",
                           renamed.contains(cluster) ? renamed.at(cluster) : cluster);
  if (access) return access;
  return fail(fmt::format("no way to {0}: {1}; give --kubeconfig FILE or --context {0}=CONTEXT", cluster,
                          access.error().message));
}

// Through a context that leads to the other hub, a promotion would do the opposite of what was asked.
Result<HubLogins> Contexts::hub_logins(const config::Config& config,
                                       const std::optional<std::string>& only_needed) const {
  HubLogins all;
  for (const config::Hub& hub : config.hubs) {
    auto access = access_to(hub.name);
    if (!access && hub.name == only_needed.value_or(hub.name)) return fail(access.error());
    if (!access) access.error().fault = Fault::network;
    for (std::size_t other = 0; access && other < config.hubs.size(); ++other) {
      const Url& server = access->route.endpoint;
      const bool is_its_server = server == config.hubs[other].access.route.endpoint ||
                                 (all.contains(other) && all.at(other) && server == all.at(other)->route.endpoint);
      if (other == all.size() || !is_its_server) continue;
      return fail(fmt::format("the context \"{0}\" leads to {1}, which is {2} and not {3}; give --context {3}=CONTEXT",
                              access->context, server.str(), config.hubs[other].name, hub.name));
    }
    all.emplace(all.size(), std::move(access));
  }
  const auto is_missing = [](const auto& each) { return !each.second; };
  if (std::ranges::all_of(all, is_missing)) return fail(all.at(0).error());
  return all;
}

Task<Result<>> take_what_is_stored(config::Config& config) {
  Scope scope;
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto secret = co_await state::load_secret(worker, config.worker.ns, {});
  co_await scope.close();
  if (!secret) co_return fail(secret.error());
  auto in_force = config::with_update(config, state::update_in(*secret));
  if (!in_force) co_return fail("the stored update does not fit the config", in_force.error());
  config = std::move(*in_force);
  const state::HubTokens tokens = state::tokens_in(*secret);
  for (config::Hub& hub : config.hubs) {
    if (hub.renew) hub.access.renewal = state::token_for(tokens, hub.name, hub.access.route.endpoint.str());
  }
  co_return Result<>();
}

}  // namespace hubtether::admin
