// How workers are to recognise each hub. It is the same for all of them.
#pragma once

#include "hubtether/admin/fleet_session.h"

namespace hubtether::admin {

// Whether a server there has a certificate from that CA bundle. No credential goes to it.
Task<Result<>> shake_hands(FleetSession& session, kube::Route route, std::string ca);

kube::Route workers_route(FleetSession& session, std::size_t hub);

// Each hub's CA and server name, without a token.
Result<std::vector<rules::HubAccess>> trust_for_workers(FleetSession& session);

// False, with the reason said, if workers would refuse the certificate of a hub that is up.
Task<bool> would_trust_hubs(FleetSession& session, const std::vector<rules::HubAccess>& trust);

}  // namespace hubtether::admin
