#include "hubtether/rbac/manifests.h"

#include <set>

#include "hubtether/core/digest.h"

namespace hubtether::rbac {
namespace {

constexpr const char* rbac_group = "rbac.authorization.k8s.io";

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
  for (const auto& [ns, rules] : rules_by_namespace) {
    const std::string& name = ns.empty() ? cluster_name : local_name;
    const std::string kind = ns.empty() ? "ClusterRole" : "Role";
    objects.emplace_back(manifest(rbac_version, kind, ns, name))["rules"] = rules;
    Json& binding = objects.emplace_back(manifest(rbac_version, kind + "Binding", ns, name));
    binding["roleRef"] = {{"apiGroup", rbac_group}, {"kind", kind}, {"name", name}};
    binding["subjects"] = Json::array({subject});
  }
}

// The names keep two installations on one worker, or two workers on one hub, from replacing each other's roles.
std::string role_name(const config::Config& config, rules::Side side, Serial generation) {
  const std::string worker =
      config.record.name.empty() ? Digest::of(config.record.label_selector).hex().substr(0, 8) : config.record.name;
  const std::string& whose = side == rules::Side::hub ? worker : config.worker.ns;
  const std::string name = whose == "hubtether" ? "hubtether" : "hubtether-" + whose;
  return generation == 0 ? name : name + "." + std::to_string(generation);
}

}  // namespace

Json manifest(const std::string& api_version, const std::string& kind, const std::string& ns, const std::string& name) {
  Json object = {{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}}}};
  if (!ns.empty()) object["metadata"]["namespace"] = ns;
  return object;
}

kube::ServiceAccount account_for(const config::Config& config, rules::Side side, Serial generation) {
  if (side == rules::Side::worker) return {config.worker.ns, "hubtether"};
  return {config.record.ns.empty() ? config.worker.ns : config.record.ns, role_name(config, side, generation)};
}

Serial generation_of_token(const config::Config& config, const std::string& token) {
  const std::string prefix = account_for(config, rules::Side::hub).name + ".";
  const auto account = kube::claims_of(token).account;
  return account && account->name.starts_with(prefix) ? serial_in(account->name.substr(prefix.size())) : 0;
}

std::vector<Json> access_manifests(const config::Config& config, rules::Side side, const std::vector<Grant>& grants,
                                   const std::string& user, Serial generation) {
  const kube::ServiceAccount account = account_for(config, side, generation);
  std::vector<Json> objects{manifest("v1", "Namespace", "", account.ns)};
  // The last four are in every cluster.
  std::set<std::string> present{"", account.ns, "default", "kube-system", "kube-public", "kube-node-lease"};
  for (const Grant& grant : grants) {
    if (present.insert(grant.ns).second) objects.push_back(manifest("v1", "Namespace", "", grant.ns));
  }
  Json subject = {{"apiGroup", rbac_group}, {"kind", "User"}, {"name", user}};
  if (user.empty()) {
    objects.push_back(manifest("v1", "ServiceAccount", account.ns, account.name));
    subject = {{"kind", "ServiceAccount"}, {"name", account.name}, {"namespace", account.ns}};
  }
  const std::string role = role_name(config, side, generation);
  add_roles(objects, grants, role, side == rules::Side::hub ? role + ":" + account.ns : role, subject);
  return objects;
}

}  // namespace hubtether::rbac
