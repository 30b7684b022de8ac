// Turns the stock KubeSlice worker's environment variables into a config document, so one reader checks both.
#include <array>
#include <cstdlib>

#include "hubtether/config/config.h"
#include "hubtether/core/json.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"

namespace hubtether::config {
namespace {

struct Variable {
  const char* name;
  const char* key;  // as errors spell it
  const char* pointer;
};

constexpr std::array<Variable, 12> variables{{
    {"CLUSTER_NAME", "cluster.name", "/cluster/name"},
    {"HUB_PROJECT_NAMESPACE", "cluster.namespace", "/cluster/namespace"},
    {"HUB_HOST_ENDPOINT", "hubs[0].endpoint", "/hubs/0/endpoint"},
    {"HUB_TOKEN_FILE", "hubs[0].tokenFile", "/hubs/0/tokenFile"},
    {"HUB_CA_FILE", "hubs[0].caFile", "/hubs/0/caFile"},
    {"HUB_SECONDARY_HOST_ENDPOINT", "hubs[1].endpoint", "/hubs/1/endpoint"},
    {"HUB_SECONDARY_TOKEN_FILE", "hubs[1].tokenFile", "/hubs/1/tokenFile"},
    {"HUB_SECONDARY_CA_FILE", "hubs[1].caFile", "/hubs/1/caFile"},
    {"HUB_RESOLVE_INTERVAL", "election.pollInterval", "/election/pollInterval"},
    {"HUB_RESOLVE_TIMEOUT", "election.timeout", "/election/timeout"},
    {"POD_NAMESPACE", "worker.namespace", "/worker/namespace"},
    {"HUBTETHER_LISTEN", "listen", "/listen"},
}};

Json mounted_hub(const std::string& name, const std::string& account) {
  const std::string mount = "/var/run/secrets/kubernetes.io/" + account;
  return {{"name", name}, {"tokenFile", mount + "/token"}, {"caFile", mount + "/ca.crt"}};
}

// For the stock worker an empty EXCLUDED_NS differs from an unset one, and invalid names in it are ignored.
Json kubeslice_options() {
  Json options = Json::object();
  const char* excluded = std::getenv("EXCLUDED_NS");
  if (excluded == nullptr) return options;
  Json& names = options["excludedNamespaces"] = Json::array();
  for (const std::string_view name : split(excluded, ',')) {
    if (is_dns_label(name)) names.push_back(name);
  }
  return options;
}

// Set directly, since $KUBECONFIG may list several files and `worker.kubeconfig` takes one.
Config with_kubeconfig_list(Config config) {
  const std::string list = environment("KUBECONFIG");
  if (list.empty()) return config;
  auto access = kube::access_by_kubeconfig_list(list, "");
  config.worker.access = access ? std::optional(std::move(*access)) : std::nullopt;
  if (!access) config.worker.mistake = "KUBECONFIG: " + access.error().message;
  return config;
}

}  // namespace

bool has_kubeslice_environment() { return !environment("HUB_HOST_ENDPOINT").empty(); }

Result<Config> from_kubeslice_environment() {
  Json document = {
      {"cluster", {{"name", ""}}},
      {"hubs",
       {mounted_hub("primary", "hub-serviceaccount"), mounted_hub("secondary", "hub-secondary-serviceaccount")}},
      {"worker", {{"namespace", "kubeslice-system"}}},
      {"sync", Json::array({{{"name", "kubeslice"}, {"kubeslice", kubeslice_options()}}})}};
  for (const Variable& variable : variables) {
    const std::string value = environment(variable.name);
    if (!value.empty()) document[Json::json_pointer(variable.pointer)] = value;
  }
  if (!document["hubs"][1].contains("endpoint")) document["hubs"].erase(1);
  // client-go takes a host and a port with no scheme, and uses TLS because it is given a CA.
  for (Json& hub : document["hubs"]) {
    const std::string& endpoint = text_at(hub, "endpoint");
    if (!endpoint.empty() && endpoint.find("://") == std::string::npos) hub["endpoint"] = "https://" + endpoint;
  }

  return parse("environment", dump(document)).map(with_kubeconfig_list).map_error([](Error error) {
    for (const Variable& variable : variables) {
      const std::string place = std::string("environment:1: ") + variable.key + ":";
      if (error.message.starts_with(place)) error.message.replace(0, place.size() - 1, variable.name);
    }
    return error;
  });
}

}  // namespace hubtether::config
