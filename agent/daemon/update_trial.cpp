#include "hubtether/daemon/update_trial.h"

#include <fmt/core.h>

#include "hubtether/core/text.h"
#include "hubtether/kube/review.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::daemon {

UpdateTrial::UpdateTrial(config::Config in_force, config::Config tried, const HubRegistry::CredentialsByName& present,
                         kube::Client& worker, const net::Dialer& dial, Scope& parent)
    : in_force_(std::move(in_force)),
      tried_(std::move(tried)),
      worker_(worker),
      scope_(parent),
      observations_(tried_.hubs.size()) {
  for (const config::Hub& hub : tried_.hubs) {
    kube::Access access = hub.access;
    for (const auto& [name, credentials] : present) {
      const kube::Access& had = credentials->access();
      if (hub.renew && had.route.endpoint == access.route.endpoint && had.login.token == access.login.token)
        access.renewal = credentials->known_renewal();
      const std::string& token = access.login.token.content;
      goes_back_ |=
          had.route.endpoint == access.route.endpoint && !token.empty() &&
          rbac::generation_of_token(tried_, token) < rbac::generation_of_token(tried_, credentials->given_token());
    }
    hubs_.emplace_back(access, net::Peer::hub, scope_, dial);
  }
}

Task<> UpdateTrial::read_record(std::size_t hub, Stop stop) {
  const kube::Query record = tried_.record.query();
  observations_[hub] = (co_await hub::read_record(hubs_[hub], record, tried_.election.timeout, stop)).observation;
}

Task<Result<>> UpdateTrial::check_rights(kube::Client& client, rules::Side side, std::string cluster, Stop stop) {
  const auto added = [&](const rbac::Discovery& discovery) {
    return added_grants(rbac::grants_needed(in_force_, side, discovery, std::nullopt),
                        rbac::grants_needed(tried_, side, discovery, std::nullopt));
  };
  if (added({}).empty()) co_return Result<>();
  rbac::Discovery discovery;
  for (const rbac::Kind& kind : rbac::kinds_needed(tried_, side)) {
    const auto known = co_await client.discover(kind.first, kind.second, stop);
    if (!known && known.error().fault != Fault::not_served) co_return fail(cluster, known.error());
    discovery.emplace(kind, known);
  }
  std::vector<std::string> lacking;
  for (const rbac::Grant& grant : added(discovery)) {
    std::vector<std::string> denied;
    for (const std::string& verb : grant.verbs) {
      const kube::ResourceAttributes asked{grant.ns, verb, grant.group, grant.resource, grant.subresource, grant.name};
      const auto allowed = co_await kube::is_allowed(client, asked, kube::patient_timeout, stop);
      if (!allowed) co_return fail(cluster, allowed.error());
      if (!*allowed) denied.push_back(verb);
    }
    if (!denied.empty()) lacking.push_back(join(denied, ", ") + " " + grant.str());
  }
  if (lacking.empty()) co_return Result<>();
  co_return fail(fmt::format("its rules need rights that {} has not granted: {}", cluster, join(lacking, "; ")));
}

Task<Result<>> UpdateTrial::run(std::function<Footing()> footing, Stop stop) {
  // Such an account still works, but the command that ran beside this one's is about to delete it.
  if (goes_back_) co_return fail("its tokens are of an account that a rotation has replaced; send another");
  if (auto allowed = co_await check_rights(worker_, rules::Side::worker, "the worker", stop); !allowed)
    co_return allowed;
  co_await in_parallel(hubs_.size(), hubs_.size(), [&](std::size_t hub) { return read_record(hub, stop); });
  const auto hub = hub_after_update(footing(), tried_.election_settings(), observations_);
  if (!hub) co_return fail(hub.error());
  co_return co_await check_rights(hubs_[*hub], rules::Side::hub, tried_.hubs[*hub].name, stop);
}

}  // namespace hubtether::daemon
