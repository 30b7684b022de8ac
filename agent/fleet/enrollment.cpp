#include "hubtether/fleet/enrollment.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/yaml.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::fleet {
namespace {

constexpr const char* kubeconfig_file = "worker.kubeconfig";

std::string with_heading(const std::string& what, const Json& document) {
  return "# " + what +
         ". `hubtether fleet enroll` wrote this file from the fleet's, and replaces it when run again.\n" +
         to_yaml(document);
}

// What a service and a pod have in common.
Json common_config(const FleetFile& file, const config::Config& config, const std::vector<rules::HubAccess>& hubs) {
  Json document = file.document_for(config.record.name);
  document["report"] = true;
  document["worker"]["namespace"] = config.worker.ns;
  document["worker"].erase("renew");
  for (std::size_t index = 0; index < hubs.size(); ++index) {
    Json& hub = document["hubs"][index];
    hub["name"] = config.hubs[index].name;
    hub["renew"] = config.hubs[index].renew;
    hub.erase("caFile");
    if (!hubs[index].tls_server_name.empty()) hub["tlsServerName"] = hubs[index].tls_server_name;
  }
  return document;
}

}  // namespace

std::map<std::string, std::string> files_for(const FleetFile& file, const config::Config& config,
                                             const std::vector<rules::HubAccess>& hubs,
                                             const rules::HubAccess& worker) {
  Json service = common_config(file, config, hubs);
  Json values = {{"config", service}, {"rbac", {{"create", false}}}, {"serviceAccount", {{"create", false}}}};
  values["config"].erase("listen");  // the kubelet must reach it, so the chart chooses
  service["worker"].update({{"kubeconfig", kubeconfig_file}, {"renew", config.worker.renew}});

  std::map<std::string, std::string> files;
  for (std::size_t index = 0; index < hubs.size(); ++index) {
    const std::string& name = config.hubs[index].name;
    service["hubs"][index].update({{"caFile", name + "/ca.crt"}, {"tokenFile", token_file(name)}});
    values["hubSecrets"][name]["ca.crt"] = files[name + "/ca.crt"] = hubs[index].ca;
    if (!hubs[index].token.empty()) values["hubSecrets"][name]["token"] = files[token_file(name)] = hubs[index].token;
  }
  files[config_file] = with_heading("The config of " + config.record.name + "'s agent", service);
  files[values_file] = with_heading("Helm's values for " + config.record.name + ", with credentials", values);
  files[kubeconfig_file] = rules::kubeconfig_for(worker, "", "worker");
  return files;
}

std::vector<rbac::Grant> grants_for(const FleetFile& file, const config::Config& config, rules::Side side,
                                    const rbac::Discovery& discovery, bool renews) {
  const auto renewing = renews ? std::optional(rbac::account_for(config, side)) : std::nullopt;
  auto grants = rbac::grants_needed(config, side, discovery, renewing);
  const bool publishes = !config.publish_secrets.empty() || !config.publish_files.empty();
  if (side == rules::Side::hub && publishes && file.hub_kind() == HubKind::kubeslice)
    std::ranges::move(rbac::stock_worker_grants(config.record.ns), std::back_inserter(grants));
  return grants;
}

bool is_issued_to(const Json& account, const std::string& cluster_id) {
  return text_at(account, "metadata", "annotations", marks::issued_to) == cluster_id;
}

bool is_another_cluster(const NameHolder& holder) {
  bool names_this = false, was_enrolled = false;
  for (const Json& account : holder.accounts) {
    const bool is_ours = is_issued_to(account, holder.cluster_id);
    if (!is_ours && !is_issued_to(account, "")) return true;
    names_this |= is_ours;
    was_enrolled |= at(account, "metadata", "labels").contains(marks::enrolled_label);
  }
  if (names_this || (holder.accounts.empty() && !holder.has_reported)) return false;
  // An account of an earlier release, or one made by hand, names no cluster. Then the cluster must show that it is it.
  return !holder.is_enrolled_here && (was_enrolled || !holder.has_agent_here);
}

std::vector<std::string> shared_by_all(const FleetFile& file, const rbac::Discovery& discovery) {
  const auto reach_of = [&](const char* worker) {
    std::set<std::string> reach;
    const config::Config config = file.config_for(worker).value_or(file.common());
    for (const rbac::Grant& grant : grants_for(file, config, rules::Side::hub, discovery, false)) {
      if (grant.subresource.empty()) reach.insert(grant.str());
    }
    return reach;
  };
  std::vector<std::string> shared;
  std::ranges::set_intersection(reach_of("x"), reach_of("y"), std::back_inserter(shared));
  return shared;
}

}  // namespace hubtether::fleet
