#include "hubtether/fleet/worker_files.h"

#include "hubtether/core/yaml.h"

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

}  // namespace hubtether::fleet
