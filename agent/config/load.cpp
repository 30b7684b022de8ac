#include "hubtether/core/file.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "sections.h"

namespace hubtether::config {
namespace {

void check_fleet(const Field& root) {
  const std::string no_place = "has no place in a fleet file: ";
  const std::string credentials = no_place + "`fleet enroll` makes each worker's credentials";
  refuse_keys(root["cluster"], {"name", "labelSelector"}, no_place + "each record is named after its worker");
  refuse_keys(root, {"updates"}, no_place + "`fleet enroll` makes it from fleet.key");
  refuse_keys(root["worker"], {"kubeconfig", "context"}, credentials);
  for (const Field& hub : root["hubs"].items())
    refuse_keys(hub, {"tokenFile", "certFile", "keyFile", "kubeconfig", "context"}, credentials);
  root["cluster"].required()["namespace"].required();
  if (root["report"] && !root["report"].flag()) root["report"].refuse("the fleet commands need every worker's report");
}

// A fleet renews its tokens unless it says otherwise.
bool renew_in(const Field& parent, const FleetWorker& fleet) {
  return parent["renew"] ? parent["renew"].flag() : fleet.has_value();
}

Record read_record(const Field& field, const FleetWorker& fleet) {
  field.required().only(known_keys.at("cluster"));
  Record record;
  record.kind = kind_in(field["kind"], record.kind);
  if (field["apiVersion"]) {
    record.api_version = api_version_in(field["apiVersion"]);
  } else if (record.kind == "ClusterDeployment") {
    record.api_version = "hive.openshift.io/v1";
  } else if (record.kind != "Cluster") {
    field["apiVersion"].refuse("is required for any kind but Cluster and ClusterDeployment");
  }
  if (!field["apiVersion"]) field["namespace"].required();  // both known kinds are namespaced
  record.name = fleet.value_or(object_name_in(field["name"]));
  record.ns = namespace_in(field["namespace"], record.name);
  record.label_selector = selector_in(field, record.name);
  if (record.name.empty() == record.label_selector.empty()) field.refuse("give either name or labelSelector");
  return record;
}

kube::Access kubeconfig_in(const Field& field) {
  const Field file = field["kubeconfig"].required();
  return file.check(kube::access_by_kubeconfig(file.path(), field["context"].text()));
}

kube::Access read_hub_access(const Field& field, const FleetWorker& fleet) {
  if (fleet) return {.route = {.endpoint = field["endpoint"].endpoint()}, .login = {.ca = {field["caFile"].path()}}};
  if (field["kubeconfig"]) {
    refuse_keys(field, {"endpoint", "caFile", "tokenFile", "certFile", "keyFile"}, "cannot be given with kubeconfig");
    return kubeconfig_in(field);
  }
  if (field["context"]) field["context"].refuse("needs kubeconfig");
  kube::Access access{.route = {.endpoint = field["endpoint"].endpoint()},
                      .login = {.ca = {field["caFile"].required().path()},
                                .token = {field["tokenFile"].path()},
                                .certificate = {field["certFile"].path()},
                                .key = {field["keyFile"].path()}}};
  const kube::Login& login = access.login;
  if (login.certificate.empty() != login.key.empty()) field.refuse("certFile and keyFile go together");
  if (login.token.empty() && login.key.empty()) field.refuse("needs tokenFile, or certFile and keyFile");
  return access;
}

Hub read_hub(const Field& field, const FleetWorker& fleet) {
  Hub hub{own_name_in(field["name"]), field["identity"].text(), read_hub_access(field, fleet), renew_in(field, fleet)};
  if (hub.renew && field["certFile"]) field["renew"].refuse("renews only a ServiceAccount's token, not a certificate");
  kube::Route& route = hub.access.route;
  for (const Field& address : field["addresses"].items()) {
    route.addresses.push_back(address.check(parse_host_port(address.text(), route.endpoint.server.port)));
  }
  route.tls_server_name = field["tlsServerName"].text_where(
      [](std::string_view name) { return is_dns_subdomain(lowercase(name)) || is_ip_address(name); }, "a host name",
      route.tls_server_name);
  if (field["proxyURL"]) route.proxy = field["proxyURL"].proxy();
  return hub;
}

Worker read_worker_access(const Field& field, const std::string& name, const FleetWorker& fleet) {
  Worker worker;
  try {
    worker.access = field["kubeconfig"] || field["context"] ? kubeconfig_in(field) : kube::access_in_cluster();
  } catch (const Mistake& mistake) {
    worker.mistake = mistake.what();
  }
  worker.ns = namespace_in(field["namespace"], name, worker.ns);
  worker.renew = renew_in(field, fleet);
  return worker;
}

HostPort read_listen(const Field& field) { return field.check(parse_listen(field.text())); }

bool read_report(const Field& field, const Record& record) {
  if (!field.flag()) return false;
  if (record.ns.empty() || record.name.empty()) field.refuse("needs cluster.namespace and cluster.name");
  if (!is_dns_subdomain("hubtether-" + record.name)) field.refuse("needs a shorter cluster.name, to name its Lease");
  return true;
}

Config read_config(const Field& root, const FleetWorker& fleet) {
  root.only(known_keys.at(""));
  if (fleet) check_fleet(root);
  Config config{.record = read_record(root["cluster"], fleet), .hubs = read_hubs(root["hubs"], fleet)};
  const Field worker = root["worker"].only(known_keys.at("worker"));
  config.worker = read_worker_access(worker, config.record.name, fleet);
  config.worker.concurrency = worker["concurrency"].number(1, 64, config.worker.concurrency);
  config.report = fleet || read_report(root["report"], config.record);
  config.updates = fleet ? Updates() : read_updates(root["updates"], config.record);
  read_behaviour(root, config);
  if (root["listen"]) config.listen = read_listen(root["listen"]);
  const Field log = root["log"].only(known_keys.at("log"));
  config.log_level = static_cast<log::Level>(log["level"].choice({"debug", "info", "warn", "error"}, 1));
  config.log_format = static_cast<log::Format>(log["format"].choice({"text", "json"}, 0));
  return config;
}

// The text with every line blanked but those of one top-level key, so that errors keep their line numbers.
std::string only_section(std::string_view text, const std::string& key) {
  std::string section;
  bool inside = false;
  for (const std::string_view line : lines_of(text)) {
    const bool continues = trim(line).empty() || line.starts_with(' ') || line.starts_with('#');
    if (!continues) inside = line.starts_with(key + ":");
    section.append(inside ? line : "").append("\n");
  }
  return section;
}

}  // namespace

void refuse_keys(const Field& field, std::initializer_list<const char*> keys, const std::string& why) {
  for (const char* key : keys) {
    if (field[key]) field[key].refuse(why);
  }
}

std::vector<Hub> read_hubs(const Field& list, const FleetWorker& fleet) {
  constexpr std::size_t max_hubs = 32;  // the object table has one bit for each
  std::vector<Hub> hubs;
  for (const Field& field : list.required().items()) {
    field.only(known_keys.at("hubs[]"));
    if (hubs.size() == max_hubs) field.refuse("there may be at most " + std::to_string(max_hubs) + " hubs");
    Hub hub = read_hub(field, fleet);
    for (const Hub& other : hubs) {
      if (hub.name == other.name) field["name"].refuse("two hubs are called " + hub.name);
      const std::string shared = "is also " + other.name + "'s, so a claim could not tell them apart";
      if (!hub.identity.empty() && hub.identity == other.identity) field["identity"].refuse(shared);
      if (hub.access.route.endpoint == other.access.route.endpoint) field["endpoint"].refuse(shared);
    }
    hubs.push_back(std::move(hub));
  }
  if (hubs.empty()) list.refuse("needs at least one hub");
  return hubs;
}

void read_behaviour(const Field& root, Config& config) {
  const Field election = root["election"].only(known_keys.at("election"));
  config.election = {election["pollInterval"].duration(10ms, config.election.poll_interval),
                     election["timeout"].duration(10ms, config.election.timeout),
                     election["olderClaims"].choice({"refuse", "follow"}, 0) == 1};
  const Field prune = root["prune"].only(known_keys.at("prune"));
  config.prune = {prune["hold"].duration(0s, config.prune.hold),
                  prune["maxPercent"].number(0, 100, config.prune.max_percent)};
  if (const Field hold = root["rollback"].only(known_keys.at("rollback"))["hold"]; hold.text("never") != "never")
    config.rollback_hold = hold.duration(0s, 0s);
  config.paused = root["paused"].flag();
  config.sync = read_rules(root["sync"], config.record);
  for (const Field& entry : root["publish"].items()) read_publish(entry, config);
}

Config salvage(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  const auto read = [&](const std::string& key, const auto& reader) {
    const auto in_root = [&](const Field& root) { return reader(root[key]); };
    auto value = read_yaml(path, text, in_root);
    return value ? value : read_yaml(path, only_section(text, key) + "end: of the section\n", in_root);
  };
  Config config;
  config.listen = read("listen", read_listen).value_or(config.listen);
  const std::string name =
      read("cluster", [](const Field& field) { return object_name_in(field["name"]); }).value_or("");
  const auto worker = read("worker", [&](const Field& field) { return read_worker_access(field, name, std::nullopt); });
  config.worker = worker ? *worker : Worker{.mistake = worker.error().message};
  return config;
}

Result<Config> parse(const std::string& path, std::string_view text) {
  return read_yaml(path, text, [](const Field& root) { return read_config(root, std::nullopt); });
}

Result<Config> parse_fleet(const std::string& path, std::string_view text, const std::string& worker) {
  return read_yaml(path, text, [&](const Field& root) { return read_config(root, worker); });
}

Result<Config> load(const std::string& path) {
  return read_file(path).and_then([&](const std::string& content) { return parse(path, content); });
}

}  // namespace hubtether::config
