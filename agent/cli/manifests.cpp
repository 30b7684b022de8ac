#include <cstdio>

#include "commands.h"
#include "hubtether/core/digest.h"
#include "hubtether/core/yaml.h"
#include "permissions.h"

namespace hubtether::cli {
namespace {

constexpr const char* rbac_group = "rbac.authorization.k8s.io";

Json manifest(const std::string& api_version, const std::string& kind, const std::string& ns, const std::string& name) {
  Json object = {{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}}}};
  if (!ns.empty()) object["metadata"]["namespace"] = ns;
  return object;
}

// A role and its binding for each namespace, and a cluster role for what belongs to none.
void add_roles(std::vector<Json>& objects, const std::vector<Grant>& grants, const std::string& local_name,
               const std::string& cluster_name, const Json& subject) {
  std::map<std::string, Json> rules_by_namespace;
  for (const Grant& grant : grants) {
    Json rule = {{"apiGroups", {grant.group}},
                 {"resources", {grant.resource + (grant.subresource.empty() ? "" : "/" + grant.subresource)}},
                 {"verbs", grant.verbs}};
    if (!grant.name.empty()) rule["resourceNames"] = {grant.name};
    rules_by_namespace[grant.ns].push_back(std::move(rule));
  }
  const std::string api_version = std::string(rbac_group) + "/v1";
  for (const auto& [ns, rules] : rules_by_namespace) {
    const std::string& name = ns.empty() ? cluster_name : local_name;
    const std::string kind = ns.empty() ? "ClusterRole" : "Role";
    objects.emplace_back(manifest(api_version, kind, ns, name))["rules"] = rules;
    Json& binding = objects.emplace_back(manifest(api_version, kind + "Binding", ns, name));
    binding["roleRef"] = {{"apiGroup", rbac_group}, {"kind", kind}, {"name", name}};
    binding["subjects"] = Json::array({subject});
  }
}

}  // namespace

Task<int> manifests(const config::Config& config, const Options& options) {
  Scope scope;
  std::optional<kube::Client> server;
  if (!options.offline && options.for_hub) server.emplace(config.hubs[0].access, net::Peer::hub, scope);
  if (!options.offline && !options.for_hub && config.worker.access)
    server.emplace(*config.worker.access, net::Peer::worker, scope);
  const auto grants = co_await grants_needed(config, options.for_hub ? rules::Side::hub : rules::Side::worker,
                                             server ? &*server : nullptr);
  co_await scope.close();

  // The names keep two installations on one worker, or two workers on one hub, from replacing each other's roles.
  const std::string& home = options.for_hub && !config.record.ns.empty() ? config.record.ns : config.worker.ns;
  const std::string worker =
      config.record.name.empty() ? Digest::of(config.record.label_selector).hex().substr(0, 8) : config.record.name;
  const std::string whose = options.for_hub ? worker : home;
  const std::string role = whose == "hubtether" ? "hubtether" : "hubtether-" + whose;
  const std::string account = options.for_hub ? role : "hubtether";

  std::vector<Json> objects{manifest("v1", "Namespace", "", home)};
  Json subject = {{"apiGroup", rbac_group}, {"kind", "User"}, {"name", options.user}};
  if (options.user.empty()) {
    objects.push_back(manifest("v1", "ServiceAccount", home, account));
    subject = {{"kind", "ServiceAccount"}, {"name", account}, {"namespace", home}};
  }
  add_roles(objects, grants, role, options.for_hub ? role + ":" + home : role, subject);
  for (const Json& object : objects) std::fputs(("---\n" + to_yaml(object)).c_str(), stdout);
  co_return fine;
}

}  // namespace hubtether::cli
