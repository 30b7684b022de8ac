#include "hubtether/admin/session.h"

namespace hubtether::admin {

Session::Session(const config::Config& its_config, const HubLogins& logins, Narrator narrator)
    : config(its_config), tell(std::move(narrator)) {
  for (const config::Hub& hub : config.hubs) {
    const Result<kube::Access> access = logins.contains(hubs.size()) ? logins.at(hubs.size()) : hub.access;
    hubs.emplace_back(hub.name, access.value_or(hub.access), net::Peer::hub, scope);
    if (!access) hubs.back().give_up(access.error());
  }
  if (config.worker.access) worker.emplace("worker", *config.worker.access, net::Peer::worker, scope);
}

Result<std::string> Session::ca_for_workers(std::size_t hub) {
  auto configured = ca_of(config.hubs[hub].access);
  return configured && configured->empty() ? ca_of(hubs[hub].client().credentials().access()) : configured;
}

}  // namespace hubtether::admin
