#include "enroll_trust.h"

#include <fmt/core.h>

namespace hubtether::admin {
namespace {

std::string server_name_from_context(FleetSession& session, std::size_t hub) {
  const kube::Route &workers = session.config.hubs[hub].access.route, &admin = session.hubs[hub].route();
  return workers.tls_server_name.empty() && admin.endpoint == workers.endpoint ? admin.tls_server_name : "";
}

// An administrator may reach a hub by another address than its workers do.
Task<bool> is_at_its_endpoint(FleetSession& session, std::size_t index, const rules::HubAccess& trust) {
  const config::Hub& hub = session.config.hubs[index];
  const Url& context = session.hubs[index].route().endpoint;
  if (!session.is_up(index) || (context == hub.access.route.endpoint && hub.access.login.ca.empty())) co_return true;
  const auto answer = co_await shake_hands(session, workers_route(session, index), trust.ca);
  if (answer) co_return true;
  const std::string what =
      fmt::format("{} at {}: {}", hub.name, hub.access.route.endpoint.str(), answer.error().message);
  if (answer.error().fault != Fault::certificate) {
    session.warn("cannot try the workers' way to " + what);
    co_return true;
  }
  session.error(fmt::format("workers would not trust {}; check its endpoint and caFile, and that {} is that hub", what,
                            context.str()));
  co_return false;
}

}  // namespace

kube::Route workers_route(FleetSession& session, std::size_t hub) {
  kube::Route route = session.config.hubs[hub].access.route;
  if (route.tls_server_name.empty()) route.tls_server_name = server_name_from_context(session, hub);
  return route;
}

Task<Result<>> shake_hands(FleetSession& session, kube::Route route, std::string ca) {
  const kube::Access as_worker{.route = std::move(route), .login = {.ca = {.content = std::move(ca)}}};
  kube::Client client(as_worker, net::Peer::hub, session.scope);
  const auto answer = co_await client.call({.path = "/api", .timeout = session.probe_timeout()}, {});
  co_return answer || answer.error().status != 0 ? Result<>() : fail(answer.error());
}

Result<std::vector<rules::HubAccess>> trust_for_workers(FleetSession& session) {
  std::vector<rules::HubAccess> trust;
  for (std::size_t index = 0; index < session.hubs.size(); ++index) {
    const config::Hub& hub = session.config.hubs[index];
    const auto ca = session.ca_for_workers(index);
    if (!ca) return fail(hub.name, ca.error());
    if (ca->empty())
      return fail("there is no CA certificate to give the worker for " + hub.name +
                  "; set its caFile in the fleet file");
    trust.push_back({.ca = *ca, .tls_server_name = server_name_from_context(session, index)});
  }
  return trust;
}

Task<bool> would_trust_hubs(FleetSession& session, const std::vector<rules::HubAccess>& trust) {
  for (std::size_t hub = 0; hub < trust.size(); ++hub) {
    if (!co_await is_at_its_endpoint(session, hub, trust[hub])) co_return false;
  }
  co_return true;
}

}  // namespace hubtether::admin
