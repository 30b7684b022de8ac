#include "enroll_trust.h"

#include <fmt/core.h>

namespace hubtether::admin {
namespace {

// An administrator may reach a hub by another address than its workers do. No credential goes to theirs.
Task<bool> is_at_its_endpoint(FleetSession& session, std::size_t index, const rules::HubAccess& trust) {
  const config::Hub& hub = session.config.hubs[index];
  const Url& context = session.hubs[index].route().endpoint;
  if (!session.is_up(index) || (context == hub.access.route.endpoint && hub.access.login.ca.empty())) co_return true;
  kube::Access as_worker{.route = hub.access.route, .login = {.ca = {.content = trust.ca}}};
  if (!trust.tls_server_name.empty()) as_worker.route.tls_server_name = trust.tls_server_name;
  kube::Client client(as_worker, net::Peer::hub, session.scope);
  const auto answer = co_await client.call({.path = "/api", .timeout = session.probe_timeout()}, {});
  if (answer || answer.error().status != 0) co_return true;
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

Result<std::vector<rules::HubAccess>> trust_for_workers(FleetSession& session) {
  std::vector<rules::HubAccess> trust;
  for (std::size_t index = 0; index < session.hubs.size(); ++index) {
    const config::Hub& hub = session.config.hubs[index];
    const auto ca = session.ca_for_workers(index);
    if (!ca) return fail(hub.name, ca.error());
    if (ca->empty())
      return fail("there is no CA certificate to give the worker for " + hub.name +
                  "; set its caFile in the fleet file");
    const kube::Route& admin = session.hubs[index].route();
    const bool needs_name = hub.access.route.tls_server_name.empty() && admin.endpoint == hub.access.route.endpoint;
    trust.push_back({.ca = *ca, .tls_server_name = needs_name ? admin.tls_server_name : ""});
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
