#include "hubtether/rbac/grants.h"

#include <algorithm>

#include "hubtether/core/mailbox.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rbac {
namespace {

using rules::Side;

// The worker cannot create its outbox, so nothing can be handed in once a rescue has removed that.
void add_mailbox(std::vector<rules::Permission>& all, const config::Record& record) {
  const auto add = [&](const char* kind, std::string name, std::vector<std::string> verbs) {
    all.push_back({Side::hub, "v1", kind, mailbox::namespace_beside(record.ns), std::move(verbs), "", std::move(name),
                   "`fleet holds`, `fleet rescue` and the requests that go through a hub"});
  };
  add("ConfigMap", mailbox::inbox_of(record.name), rules::read_verbs);
  add("ConfigMap", mailbox::holds_of(record.name), {"create", "patch", "delete"});
  add("Secret", mailbox::outbox_of(record.name), {"patch", "delete"});
}

std::vector<rules::Permission> permissions_of(const config::Config& config) {
  const config::Record& record = config.record;
  const std::string& home = config.worker.ns;
  std::vector<rules::Permission> all{
      {Side::hub, record.api_version, record.kind, record.ns, rules::read_verbs, "", record.name},
      {Side::worker, kube::leases.api_version, "Lease", home, {"get", "list", "watch", "create", "update"}},
      {Side::worker, "v1", "ConfigMap", home, {"get", "list", "watch", "create", "update", "patch", "delete"}},
      {Side::worker, "v1", "Secret", home, {"get", "list", "watch", "create", "patch"}, "", marks::token_secret},
      {Side::worker, "v1", "Event", home, {"create"}}};
  if (config.report) {
    const std::string lease = std::string(marks::report_prefix) + record.name;
    all.push_back({Side::hub, kube::leases.api_version, "Lease", record.ns, {"create", "patch"}, "", lease});
    add_mailbox(all, record);
  }
  if (config.updates) {
    all.push_back({Side::hub, "v1", "Secret", mailbox::namespace_beside(record.ns), rules::read_verbs, "",
                   mailbox::update_of(record.name), "`fleet update`"});
  }
  const std::vector<rules::Rule> built = config.build_rules();
  if (config.hubs.size() > 1 && std::ranges::any_of(built, &rules::Rule::keeps_sources)) {
    for (const char* name : marks::kept_secrets) {
      all.push_back({Side::worker,
                     "v1",
                     "Secret",
                     home,
                     {"get", "create", "patch", "delete"},
                     "",
                     name,
                     "keeping more than 512 KiB of the sources that a standby lacks"});
    }
  }
  for (const rules::Rule& rule : built) {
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

std::set<Kind> kinds_needed(const config::Config& config, Side side) {
  std::set<Kind> kinds;
  for (const rules::Permission& permission : permissions_of(config)) {
    if (permission.side == side && permission.kind != "*") kinds.emplace(permission.api_version, permission.kind);
  }
  return kinds;
}

std::vector<Grant> grants_needed(const config::Config& config, Side side, const Discovery& discovery,
                                 const std::optional<kube::ServiceAccount>& renewing) {
  std::vector<Grant> grants;
  for (const rules::Permission& permission : permissions_of(config)) {
    if (permission.side != side) continue;
    const auto answer = discovery.find({permission.api_version, permission.kind});
    const Result<kube::Resource> known = answer != discovery.end() ? answer->second : fail("not asked");
    const kube::Resource resource = known.value_or(by_convention(permission));
    const std::string unserved = !known && known.error().fault == Fault::not_served ? known.error().message : "";
    // `bind` is checked in the binding's namespace, even for a ClusterRole.
    const bool local = resource.namespaced || permission.verbs.front() == "bind";
    grants.push_back({local ? permission.ns : "", permission.kind == "*" ? "*" : group_of(permission.api_version),
                      resource.plural, permission.subresource, permission.name, permission.verbs, unserved,
                      permission.only_for});
  }
  if (renewing)
    grants.push_back({renewing->ns, "", kube::service_accounts.plural, "token", renewing->name, {"create"}});
  return merged(std::move(grants));
}

bool opens_all_secrets(const config::Config& config, const std::vector<Grant>& grants) {
  return std::ranges::any_of(grants, [&](const Grant& grant) {
    return grant.group.empty() && grant.resource == "secrets" && grant.name.empty() &&
           (grant.ns.empty() || grant.ns == config.record.ns);
  });
}

std::string open_secrets_warning(const config::Config& config) {
  const std::string where = config.record.ns.empty() ? "on the hubs" : "in " + config.record.ns;
  return "its rules let this worker read every Secret " + where +
         ", also those that are not meant for it, as RBAC "
         "cannot select by label; where a rule has `namespace`, give it one that holds only this worker's Secrets";
}

std::vector<Grant> stock_worker_grants(const std::string& project) {
  constexpr const char *controller = "controller.kubeslice.io", *worker = "worker.kubeslice.io";
  const std::vector<std::string> every_verb{"get", "list", "watch", "create", "update", "patch", "delete"};
  std::vector<Grant> grants{{project, controller, "serviceexportconfigs", "", "", every_verb},
                            {project, worker, "workerslicegwrecyclers", "", "", every_verb},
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

}  // namespace hubtether::rbac
