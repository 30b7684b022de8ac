#include <algorithm>

#include "hubtether/config/config.h"
#include "hubtether/core/field.h"
#include "hubtether/core/file.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"

namespace hubtether::config {
namespace {

std::string namespace_in(const Field& field, const std::string& fallback = "") {
  return field.text_where(is_dns_label, "a namespace's name", fallback);
}

std::string object_name_in(const Field& field) { return field.text_where(is_dns_subdomain, "an object's name"); }
std::string api_version_in(const Field& field) { return field.required().text_where(is_api_version, "an apiVersion"); }
std::string kind_in(const Field& field, const std::string& fallback = "") {
  return field.text_where(is_kind, "a kind", fallback);
}

// Names of hubs and rules appear in logs, metrics and annotations.
std::string own_name_in(const Field& field) {
  return field.required().text_where([](std::string_view name) { return as_label_value(std::string(name)) == name; },
                                     "a name of up to 63 letters, digits, dots, dashes and underscores");
}

// A value that a template left out must not select everything.
std::string selector_in(const Field& parent) {
  const Field field = parent["labelSelector"];
  if (!field && parent.has("labelSelector")) field.refuse("has no value; leave the key out to select everything");
  field.check(check_label_selector(field.text()));
  return std::string(trim(field.text()));
}

Record read_record(const Field& field) {
  field.required().only({"namespace", "name", "labelSelector", "kind", "apiVersion"});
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
  record.ns = namespace_in(field["namespace"]);
  record.name = object_name_in(field["name"]);
  record.label_selector = selector_in(field);
  if (record.name.empty() == record.label_selector.empty()) field.refuse("give either name or labelSelector");
  return record;
}

kube::Access kubeconfig_in(const Field& field) {
  const Field file = field["kubeconfig"].required();
  return file.check(kube::access_by_kubeconfig(file.path(), field["context"].text()));
}

kube::Access read_hub_access(const Field& field) {
  if (field["kubeconfig"]) {
    for (const char* key : {"endpoint", "caFile", "tokenFile", "certFile", "keyFile"}) {
      if (field[key]) field[key].refuse("cannot be given with kubeconfig");
    }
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

Hub read_hub(const Field& field) {
  Hub hub{own_name_in(field["name"]), field["identity"].text(), read_hub_access(field)};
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

std::vector<Hub> read_hubs(const Field& list) {
  std::vector<Hub> hubs;
  for (const Field& field : list.required().items()) {
    field.only({"name", "endpoint", "identity", "caFile", "tokenFile", "certFile", "keyFile", "kubeconfig", "context",
                "addresses", "tlsServerName", "proxyURL"});
    Hub hub = read_hub(field);
    for (const Hub& other : hubs) {
      if (hub.name == other.name) field["name"].refuse("two hubs are called " + hub.name);
      if (!hub.identity.empty() && hub.identity == other.identity) {
        field["identity"].refuse("is also " + other.name + "'s, so a claim could not tell them apart");
      }
      if (hub.access.route.endpoint == other.access.route.endpoint) {
        field["endpoint"].refuse("is also " + other.name + "'s, so a claim could not tell them apart");
      }
    }
    hubs.push_back(std::move(hub));
  }
  if (hubs.empty()) list.refuse("needs at least one hub");
  return hubs;
}

Worker read_worker_access(const Field& field) {
  Worker worker;
  try {
    worker.access = field["kubeconfig"] || field["context"] ? kubeconfig_in(field) : kube::access_in_cluster();
  } catch (const Mistake& mistake) {
    worker.mistake = mistake.what();
  }
  worker.ns = namespace_in(field["namespace"], worker.ns);
  return worker;
}

Worker read_worker(const Field& field) {
  Worker worker = read_worker_access(field.only({"kubeconfig", "context", "namespace", "concurrency"}));
  worker.concurrency = field["concurrency"].number(1, 64, worker.concurrency);
  return worker;
}

rules::KubeSliceOptions read_kubeslice(const Field& field) {
  const Field excluded = field.only({"excludedNamespaces", "recreate", "ignore"})["excludedNamespaces"];
  rules::KubeSliceOptions options;
  if (excluded) options.excluded_namespaces.clear();
  for (const Field& name : excluded.items()) options.excluded_namespaces.push_back(namespace_in(name));
  return options;
}

rules::MirrorOptions read_mirror(const Field& field, const Record& record) {
  field.required().only(
      {"apiVersion", "kind", "labelSelector", "namespace", "toNamespace", "direction", "adopt", "recreate", "ignore"});
  rules::MirrorOptions mirror{.api_version = api_version_in(field["apiVersion"]),
                              .kind = kind_in(field["kind"].required()),
                              .label_selector = selector_in(field),
                              .ns = namespace_in(field["namespace"], record.ns),
                              .up = field["direction"].choice({"down", "up"}, 0) == 1,
                              .adopt = field["adopt"].flag()};
  mirror.to_ns = namespace_in(field["toNamespace"], mirror.ns);
  return mirror;
}

rules::BundleOptions read_bundle(const Field& field, const Record& record) {
  field.only({"kind", "namespace", "labelSelector", "toNamespace", "namespaces", "adopt", "recreate", "ignore"});
  rules::BundleOptions bundle{.kind = field["kind"].choice({"ConfigMap", "Secret"}, 0) == 0 ? "ConfigMap" : "Secret",
                              .ns = namespace_in(field["namespace"], record.ns),
                              .label_selector = selector_in(field),
                              .to_ns = namespace_in(field["toNamespace"], "default"),
                              .adopt = field["adopt"].flag()};
  if (bundle.ns.empty()) field.refuse("needs namespace, or cluster.namespace");
  if (!field.has("namespaces")) return bundle;
  for (const Field& ns : field["namespaces"].items()) bundle.namespaces.push_back(namespace_in(ns.required()));
  if (bundle.namespaces.empty()) field["namespaces"].refuse("is empty; leave the key out to allow the whole cluster");
  if (field["toNamespace"] && std::ranges::count(bundle.namespaces, bundle.to_ns) == 0) {
    field["toNamespace"].refuse("is not one of namespaces");
  }
  return bundle;
}

void read_policy(const Field& field, rules::Policy& policy) {
  policy.recreate |= field["recreate"].flag();
  for (const Field& pointer : field["ignore"].items()) {
    pointer.check(rules::check_ignored(pointer.text()));
    policy.ignore.push_back(pointer.text());
  }
}

SyncRule read_rule(const Field& field, const Record& record) {
  using Type = SyncRule::Type;
  const std::vector<std::string> types{"mirror", "bundle", "kubeslice", "syncSets"};  // in the order of Type
  field.only({"name", "mirror", "bundle", "kubeslice", "syncSets", "recreate", "ignore"});
  const auto given = [&](const std::string& type) { return field.has(type); };
  if (std::ranges::count_if(types, given) != 1) field.refuse("needs exactly one of " + join(types, ", "));
  const auto type = std::ranges::find_if(types, given);
  const Field options = field[*type];
  SyncRule rule{own_name_in(field["name"]), static_cast<Type>(type - types.begin())};
  if (rule.type == Type::mirror) {
    rule.mirror = read_mirror(options, record);
  } else if (rule.type == Type::bundle) {
    rule.bundle = read_bundle(options, record);
  } else {
    if (rule.type == Type::kubeslice) rule.kubeslice = read_kubeslice(options);
    if (rule.type == Type::sync_sets) options.only({"recreate", "ignore"});
    if (record.ns.empty()) options.refuse("needs cluster.namespace");
  }
  if (rule.type == Type::kubeslice && group_of(record.api_version) != group_of(Record{}.api_version)) {
    options.refuse("needs KubeSlice's Cluster as the record");
  }
  read_policy(field, rule.policy);
  read_policy(options, rule.policy);
  return rule;
}

std::vector<SyncRule> read_rules(const Field& list, const Record& record) {
  std::vector<SyncRule> rules;
  for (const Field& field : list.items()) {
    SyncRule rule = read_rule(field, record);
    for (const SyncRule& other : rules) {
      if (rule.name == other.name) field["name"].refuse("two rules are called " + rule.name);
      const bool may_repeat = rule.type == SyncRule::Type::mirror || rule.type == SyncRule::Type::bundle;
      if (rule.type == other.type && !may_repeat) field.refuse("repeats " + other.name);
    }
    rules.push_back(std::move(rule));
  }
  return rules;
}

rules::Workload read_workload(const Field& field) {
  const std::string reference = field.text();
  const auto parts = split(reference, '/');
  for (const char* kind : {"Deployment", "DaemonSet", "StatefulSet"}) {
    if (parts.size() == 2 && lowercase(parts[0]) == lowercase(kind) && is_dns_subdomain(parts[1])) {
      return {kind, std::string(parts[1])};
    }
  }
  field.refuse("expected deployment/NAME, daemonset/NAME or statefulset/NAME");
}

void read_publish(const Field& field, Config& config) {
  field.only({"secret", "restart", "kubeconfigFile"});
  if (!field["secret"] && field["restart"]) field["restart"].refuse("needs secret");
  if (!field["secret"] && !field["kubeconfigFile"]) field.refuse("needs secret or kubeconfigFile");
  if (field["kubeconfigFile"]) config.publish_files.push_back(field["kubeconfigFile"].required().path());
  if (!field["secret"]) return;
  const Field secret = field["secret"].only({"namespace", "name"});
  rules::PublishOptions options{namespace_in(secret["namespace"].required()),
                                object_name_in(secret["name"].required())};
  for (const Field& workload : field["restart"].items()) options.restart.push_back(read_workload(workload));
  for (const auto& other : config.publish_secrets) {
    if (other.ns == options.ns && other.secret == options.secret) secret.refuse("is published twice");
  }
  config.publish_secrets.push_back(std::move(options));
}

HostPort read_listen(const Field& field) {
  const std::string address = field.text();
  HostPort listen = field.check(parse_host_port(address.starts_with(':') ? "0.0.0.0" + address : address));
  if (listen.host == "localhost") listen.host = "127.0.0.1";
  if (!is_ip_address(listen.host)) field.refuse("expected an IP address and a port, such as 127.0.0.1:9440");
  return listen;
}

Config read_config(const Field& root) {
  root.only(
      {"cluster", "hubs", "worker", "election", "prune", "rollback", "paused", "listen", "log", "sync", "publish"});
  Config config{
      .record = read_record(root["cluster"]), .hubs = read_hubs(root["hubs"]), .worker = read_worker(root["worker"])};

  const Field election = root["election"].only({"pollInterval", "timeout", "olderClaims"});
  config.election = {election["pollInterval"].duration(10ms, config.election.poll_interval),
                     election["timeout"].duration(10ms, config.election.timeout),
                     election["olderClaims"].choice({"refuse", "follow"}, 0) == 1};
  const Field prune = root["prune"].only({"hold", "maxPercent"});
  config.prune = {prune["hold"].duration(0s, config.prune.hold),
                  prune["maxPercent"].number(0, 100, config.prune.max_percent)};
  config.rollback_hold = root["rollback"].only({"hold"})["hold"].duration(0s, config.prune.hold);
  config.paused = root["paused"].flag();
  if (root["listen"]) config.listen = read_listen(root["listen"]);
  const Field log = root["log"].only({"level", "format"});
  config.log_level = static_cast<log::Level>(log["level"].choice({"debug", "info", "warn", "error"}, 1));
  config.log_format = static_cast<log::Format>(log["format"].choice({"text", "json"}, 0));
  config.sync = read_rules(root["sync"], config.record);
  for (const Field& entry : root["publish"].items()) read_publish(entry, config);
  return config;
}

// The text with every line blanked but those of one top-level key, so that errors keep their line numbers.
std::string only_section(std::string_view text, const std::string& key) {
  std::string section;
  bool inside = false;
  for (const std::string_view line : lines_of(without_bom(text))) {
    const bool continues = trim(line).empty() || line.starts_with(' ') || line.starts_with('#');
    if (!continues) inside = line.starts_with(key + ":");
    section.append(inside ? line : "").append("\n");
  }
  return section;
}

}  // namespace

Config salvage(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  const auto read = [&](const std::string& key, const auto& reader) {
    const auto in_root = [&](const Field& root) { return reader(root[key]); };
    auto value = read_yaml(path, text, in_root);
    return value ? value : read_yaml(path, only_section(text, key) + "end: of the section\n", in_root);
  };
  Config config;
  config.listen = read("listen", read_listen).value_or(config.listen);
  const auto worker = read("worker", read_worker_access);
  config.worker = worker ? *worker : Worker{.mistake = worker.error().message};
  return config;
}

Result<Config> parse(const std::string& path, std::string_view text) { return read_yaml(path, text, read_config); }

Result<Config> load(const std::string& path) {
  return read_file(path).and_then([&](const std::string& content) { return parse(path, content); });
}

}  // namespace hubtether::config
