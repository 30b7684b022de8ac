// How far the fleet file has reached the workers, for `fleet status`.
#include "enroll_trust.h"
#include "hubtether/admin/fleet_update.h"
#include "hubtether/core/marks.h"

namespace hubtether::admin {
namespace {

// Whether every address that workers dial has a certificate from that CA.
Task<std::optional<bool>> is_vouched_for(FleetSession& session, std::size_t hub, std::string ca) {
  const kube::Route route = workers_route(session, hub);
  std::vector<kube::Route> routes(std::max<std::size_t>(route.addresses.size(), 1), route);
  for (std::size_t each = 0; each < route.addresses.size(); ++each) routes[each].addresses = {route.addresses[each]};
  std::optional<bool> are_all = true;
  for (const kube::Route& each : routes) {
    const auto shaken = co_await shake_hands(session, each, ca);
    if (!shaken && shaken.error().fault == Fault::certificate) co_return false;
    if (!shaken) are_all.reset();
  }
  co_return are_all;
}

}  // namespace

Task<UpdateProgress> read_update_progress(FleetSession& session) {
  UpdateProgress progress{{session.config.election_settings(), digest_of(session.file)}};
  const kube::Query rotating{"v1", "ServiceAccount", session.file.shared_namespace(), marks::rotating_label};
  const kube::ObjectSink note = [&progress](const Json& account) {
    progress.rotating.insert(text_at(account, "metadata", "labels", marks::enrolled_label));
    return Result<>();
  };
  for (std::size_t index = 0; index < session.hubs.size(); ++index) {
    const config::Hub& hub = session.config.hubs[index];
    if (session.is_up(index)) co_await session.hubs[index].list(rotating, note, true);
    if (hub.access.login.ca.empty()) continue;
    const auto pem = ca_of(hub.access);
    if (!pem) session.warn("cannot tell who has the CA of " + hub.name + ": " + pem.error().message);
    const auto bundle = net::describe_certificates(pem.value_or(""));
    for (const net::CertificateInfo& each : bundle) progress.target.authorities[hub.name].push_back(each.id);
    auto rotation = rotation_of(hub, bundle, session.roster);
    if (!rotation) continue;
    if (session.is_up(index)) rotation->has_switched = co_await is_vouched_for(session, index, rotation->newest.pem);
    progress.rotations.push_back(std::move(*rotation));
  }
  co_return progress;
}

}  // namespace hubtether::admin
