#include "permissions.h"

#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/hub/report.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/objects.h"
#include "hubtether/state/tokens.h"

namespace hubtether::cli {
namespace {

using rules::Side;

std::vector<rules::Permission> permissions_of(const config::Config& config) {
  const config::Record& record = config.record;
  const std::string& home = config.worker.ns;
  std::vector<rules::Permission> all{
      {Side::hub, record.api_version, record.kind, record.ns, rules::read_verbs, "", record.name},
      {Side::worker, kube::leases.api_version, "Lease", home, {"get", "list", "watch", "create", "update"}},
      {Side::worker, "v1", "ConfigMap", home, {"get", "list", "watch", "create", "update", "patch", "delete"}},
      {Side::worker, "v1", "Event", home, {"create"}}};
  if (config.report) {
    all.push_back({Side::hub,
                   kube::leases.api_version,
                   "Lease",
                   record.ns,
                   {"create", "patch"},
                   "",
                   hub::report_name(record.name)});
  }
  if (config.renews_a_hub_token()) {
    all.push_back(
        {Side::worker, "v1", "Secret", home, {"get", "list", "watch", "create", "patch"}, "", state::token_secret});
  }
  for (const rules::Rule& rule : config.build_rules()) {
    for (rules::Permission permission : rule.permissions) {
      // A rule writes the status of this worker's record alone, and the others' hold their claims.
      if (permission.side == Side::hub && permission.kind == record.kind && permission.subresource == "status")
        permission.name = record.name;
      all.push_back(std::move(permission));
    }
  }
  return all;
}

kube::Resource by_convention(const rules::Permission& permission) {
  const std::string plural = permission.kind == "*" ? "*" : rules::usual_plural(permission.kind);
  return {permission.api_version, permission.kind, plural,
          !rules::is_known_cluster_scoped(group_of(permission.api_version), permission.kind)};
}

// One grant for each resource and place, and none for what a wider one covers.
std::vector<Grant> merged(std::vector<Grant> grants) {
  const auto covers = [](const Grant& wide, const Grant& narrow) {
    return (wide.ns.empty() || wide.ns == narrow.ns) && (wide.name.empty() || wide.name == narrow.name) &&
           std::tie(wide.group, wide.resource, wide.subresource) ==
               std::tie(narrow.group, narrow.resource, narrow.subresource);
  };
  std::ranges::sort(grants, {}, [](const Grant& grant) {  // the wider first
    return std::tie(grant.ns, grant.group, grant.resource, grant.subresource, grant.name, grant.verbs);
  });
  std::vector<Grant> kept;
  for (Grant& grant : grants) {
    for (Grant& wide : kept) {
      if (!covers(wide, grant)) continue;
      std::erase_if(grant.verbs, [&](const std::string& verb) { return std::ranges::count(wide.verbs, verb) > 0; });
      if (!covers(grant, wide)) continue;
      wide.verbs.insert(wide.verbs.end(), grant.verbs.begin(), grant.verbs.end());
      grant.verbs.clear();
    }
    if (!grant.verbs.empty()) kept.push_back(std::move(grant));
  }
  return kept;
}

}  // namespace

std::string Grant::str() const {
  if (resource == "*") return ns.empty() ? "everything" : "everything in " + ns;
  return resource + (group.empty() ? "" : "." + group) + (subresource.empty() ? "" : "/" + subresource) +
         (name.empty() ? "" : " " + name) + (ns.empty() ? "" : " in " + ns);
}

std::set<std::pair<std::string, std::string>> kinds_needed(const config::Config& config, Side side) {
  std::set<std::pair<std::string, std::string>> kinds;
  for (const rules::Permission& permission : permissions_of(config)) {
    if (permission.side == side && permission.kind != "*") kinds.emplace(permission.api_version, permission.kind);
  }
  return kinds;
}

Task<std::vector<Grant>> grants_needed(const config::Config& config, Side side, kube::Client* server,
                                       std::optional<kube::ServiceAccount> renewing) {
  std::vector<Grant> grants;
  const kube::Client::Lookup lookup{config.election.timeout};
  for (const rules::Permission& permission : permissions_of(config)) {
    if (permission.side != side) continue;
    kube::Resource resource = by_convention(permission);
    std::string unserved;
    if (server != nullptr && permission.kind != "*") {
      const auto known = co_await server->discover(permission.api_version, permission.kind, {}, lookup);
      if (known) resource = *known;
      if (!known && known.error().fault == Fault::not_served) unserved = known.error().message;
      if (!known && known.error().status == 0 && unserved.empty()) server = nullptr;  // one timeout is enough
    }
    // `bind` is checked in the binding's namespace, even for a ClusterRole.
    const bool local = resource.namespaced || permission.verbs.front() == "bind";
    grants.push_back({local ? permission.ns : "", permission.kind == "*" ? "*" : group_of(permission.api_version),
                      resource.plural, permission.subresource, permission.name, permission.verbs, unserved});
  }
  if (renewing)
    grants.push_back({renewing->ns, "", kube::service_accounts.plural, "token", renewing->name, {"create"}});
  co_return merged(std::move(grants));
}

std::vector<Grant> stock_worker_grants(const std::string& project) {
  constexpr const char *controller = "controller.kubeslice.io", *worker = "worker.kubeslice.io";
  std::vector<Grant> grants{{project,
                             controller,
                             "serviceexportconfigs",
                             "",
                             "",
                             {"get", "list", "watch", "create", "update", "patch", "delete"}},
                            {project,
                             worker,
                             "workerslicegwrecyclers",
                             "",
                             "",
                             {"get", "list", "watch", "create", "update", "patch", "delete"}},
                            {project, "", "secrets", "", "", {"get", "list", "watch", "create", "update", "patch"}},
                            {project, "", "events", "", "", {"create", "patch"}}};
  for (const auto& [group, resource] : {std::pair(controller, "clusters"),
                                        {controller, "vpnkeyrotations"},
                                        {worker, "workersliceconfigs"},
                                        {worker, "workerslicegateways"},
                                        {worker, "workerserviceimports"}}) {
    grants.push_back({project, group, resource, "", "", {"get", "list", "watch", "update", "patch"}});
    grants.push_back({project, group, resource, "status", "", {"get", "update", "patch"}});
  }
  return grants;
}

}  // namespace hubtether::cli
