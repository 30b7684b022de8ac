// The sections `sync` and `publish`.
#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"
#include "sections.h"

namespace hubtether::config {
namespace {

rules::KubeSliceOptions read_kubeslice(const Field& field, const Record& record) {
  const Field excluded = field.only(known_keys.at("sync[].kubeslice"))["excludedNamespaces"];
  rules::KubeSliceOptions options;
  if (excluded) options.excluded_namespaces.clear();
  for (const Field& name : excluded.items()) options.excluded_namespaces.push_back(namespace_in(name, record.name));
  return options;
}

rules::MirrorOptions read_mirror(const Field& field, const Record& record) {
  field.required().only(known_keys.at("sync[].mirror"));
  rules::MirrorOptions mirror{.api_version = api_version_in(field["apiVersion"]),
                              .kind = kind_in(field["kind"].required()),
                              .label_selector = selector_in(field, record.name),
                              .ns = namespace_in(field["namespace"], record.name, record.ns),
                              .up = field["direction"].choice({"down", "up"}, 0) == 1,
                              .adopt = field["adopt"].flag()};
  mirror.to_ns = namespace_in(field["toNamespace"], record.name, mirror.ns);
  return mirror;
}

rules::BundleOptions read_bundle(const Field& field, const Record& record) {
  field.only(known_keys.at("sync[].bundle"));
  rules::BundleOptions bundle{.kind = field["kind"].choice({"ConfigMap", "Secret"}, 0) == 0 ? "ConfigMap" : "Secret",
                              .ns = namespace_in(field["namespace"], record.name, record.ns),
                              .label_selector = selector_in(field, record.name),
                              .to_ns = namespace_in(field["toNamespace"], record.name, "default"),
                              .adopt = field["adopt"].flag()};
  if (bundle.ns.empty()) field.refuse("needs namespace, or cluster.namespace");
  if (!field.has("namespaces")) return bundle;
  for (const Field& ns : field["namespaces"].items())
    bundle.namespaces.push_back(namespace_in(ns.required(), record.name));
  if (bundle.namespaces.empty()) field["namespaces"].refuse("is empty; leave the key out to allow the whole cluster");
  if (field["toNamespace"] && std::ranges::count(bundle.namespaces, bundle.to_ns) == 0) {
    field["toNamespace"].refuse("is not one of namespaces");
  }
  return bundle;
}

rules::SyncSetsOptions read_sync_sets(const Field& field, const Record& record) {
  rules::SyncSetsOptions options;
  for (const Field& secret : field.only(known_keys.at("sync[].syncSets"))["secrets"].items()) {
    secret.only(known_keys.at("sync[].syncSets.secrets[]"));
    options.secrets.insert(
        {namespace_in(secret["namespace"], record.name, record.ns), object_name_in(secret["name"].required())});
  }
  return options;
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
  field.only(known_keys.at("sync[]"));
  const auto given = [&](const std::string& type) { return field.has(type); };
  if (std::ranges::count_if(types, given) != 1) field.refuse("needs exactly one of " + join(types, ", "));
  const auto type = std::ranges::find_if(types, given);
  const Field options = field[*type];
  SyncRule rule{own_name_in(field["name"]), static_cast<Type>(type - types.begin())};
  if (rule.type == Type::mirror) rule.mirror = read_mirror(options, record);
  if (rule.type == Type::bundle) rule.bundle = read_bundle(options, record);
  if (rule.type == Type::kubeslice) rule.kubeslice = read_kubeslice(options, record);
  if (rule.type == Type::sync_sets) rule.sync_sets = read_sync_sets(options, record);
  const bool needs_namespace = rule.type == Type::kubeslice || rule.type == Type::sync_sets;
  if (needs_namespace && record.ns.empty()) options.refuse("needs cluster.namespace");
  if (rule.type == Type::kubeslice && group_of(record.api_version) != group_of(Record{}.api_version)) {
    options.refuse("needs KubeSlice's Cluster as the record");
  }
  read_policy(field, rule.policy);
  read_policy(options, rule.policy);
  return rule;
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

}  // namespace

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

void read_publish(const Field& field, Config& config) {
  field.only(known_keys.at("publish[]"));
  if (!field["secret"] && field["restart"]) field["restart"].refuse("needs secret");
  if (!field["secret"] && !field["kubeconfigFile"]) field.refuse("needs secret or kubeconfigFile");
  if (field["kubeconfigFile"]) config.publish_files.push_back(field["kubeconfigFile"].required().path());
  if (!field["secret"]) return;
  const Field secret = field["secret"].only(known_keys.at("publish[].secret"));
  rules::PublishOptions options{namespace_in(secret["namespace"].required(), config.record.name),
                                object_name_in(secret["name"].required())};
  for (const Field& workload : field["restart"].items()) options.restart.push_back(read_workload(workload));
  for (const auto& other : config.publish_secrets) {
    if (other.ns == options.ns && other.secret == options.secret) secret.refuse("is published twice");
  }
  config.publish_secrets.push_back(std::move(options));
}

}  // namespace hubtether::config
