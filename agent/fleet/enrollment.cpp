#include "hubtether/fleet/enrollment.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/mailbox.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/updates.h"
#include "hubtether/hub/signed_update.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::fleet {
namespace {

constexpr std::string_view generated_notice =
    ". `hubtether fleet enroll` wrote this file from the fleet's, and replaces it when run again.";

std::string with_heading(const std::string& what, const std::string& content) {
  return fmt::format("# {}{}\n{}", what, generated_notice, content);
}

// The token is in no command's arguments, where other users could see it.
constexpr const char* kubeconfig_script_text =
    R"sh(# Its arguments go to kubectl, as in: sh {script} --context admin@site
# The agent gets the address that kubectl uses, so its machine must be able to reach that.
set -eu
umask 077
cluster=$(kubectl "$@" config view --minify --flatten -o 'jsonpath={{.clusters[0].cluster}}')
token=$(kubectl "$@" --namespace {ns} create token {account} --duration {seconds}s)
cat >"$(dirname "$0")/{kubeconfig}" <<END
apiVersion: v1
kind: Config
current-context: worker
contexts: [{{name: worker, context: {{cluster: worker, user: worker}}}}]
clusters: [{{name: worker, cluster: $cluster}}]
users: [{{name: worker, user: {{token: "$token"}}}}]
END
)sh";

bool is_bundle_rule(const config::SyncRule& rule) { return rule.type == config::SyncRule::Type::bundle; }

// RBAC knows names and namespaces, and no label selectors. Bundles in ConfigMaps are meant to be shared, unless the
// records are among them.
std::set<std::string> private_reach(const FleetFile& file, config::Config config, const rbac::Discovery& discovery) {
  std::erase_if(config.sync, [&](const config::SyncRule& rule) {
    const bool reads_records = config.record.kind == rule.bundle.kind && config.record.ns == rule.bundle.ns;
    return is_bundle_rule(rule) && rule.bundle.kind == "ConfigMap" && !reads_records;
  });
  std::set<std::string> reach;
  for (const rbac::Grant& grant : grants_for(file, config, rules::Side::hub, discovery, false)) {
    if (grant.subresource.empty()) reach.insert(grant.str());
  }
  return reach;
}

}  // namespace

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

std::map<std::string, std::string> files_for(const FleetFile& file, const config::Config& config,
                                             const std::vector<rules::HubAccess>& hubs, Serial serial,
                                             const crypto::SigningKey& key, Serial salt) {
  Json service = common_config(file, config, hubs);
  service["updates"] = {
      {"publicKey", key.public_key().str()}, {"serial", std::to_string(serial)}, {"fleetDigest", digest_of(file)}};
  if (config.paused) service["updates"]["pausedByFleet"] = true;
  Json values = {{"config", service}, {"rbac", {{"create", false}}}, {"serviceAccount", {{"create", false}}}};
  values["config"].erase("listen");  // the kubelet must reach it, so the chart chooses
  service["worker"].update({{"kubeconfig", kubeconfig_file}, {"renew", config.worker.renew}});

  std::map<std::string, std::string> files;
  const std::string secret_key = hub::secret_key_for(update_address(config.record.ns, config.record.name), key, salt);
  values["updateKey"] = files[config::update_key_file] = base64_encode(secret_key);
  for (std::size_t index = 0; index < hubs.size(); ++index) {
    const std::string& name = config.hubs[index].name;
    service["hubs"][index].update({{"caFile", name + "/ca.crt"}, {"tokenFile", token_file(name)}});
    values["hubSecrets"][name]["ca.crt"] = files[name + "/ca.crt"] = hubs[index].ca;
    if (!hubs[index].token.empty()) values["hubSecrets"][name]["token"] = files[token_file(name)] = hubs[index].token;
  }
  files[config_file] = with_heading("The config of " + config.record.name + "'s agent", to_yaml(service));
  files[values_file] = with_heading("Helm's values for " + config.record.name + ", with credentials", to_yaml(values));
  return files;
}

std::map<std::string, std::string> files_for_site(const FleetFile& file, const config::Config& config,
                                                  const std::vector<rbac::Grant>& grants, Duration token_lifetime) {
  const std::string& worker = config.record.name;
  std::string manifests =
      "# Never give it to `kubectl delete`, which would delete these namespaces with all that is in them.\n";
  for (const Json& object : enrolled_manifests(config, rules::Side::worker, grants, file.enrollment_of(worker)))
    manifests += "---\n" + to_yaml(object);
  const kube::ServiceAccount account = rbac::account_for(config, rules::Side::worker);
  const std::string script =
      fmt::format(fmt::runtime(kubeconfig_script_text), fmt::arg("script", kubeconfig_script),
                  fmt::arg("ns", account.ns), fmt::arg("account", account.name),
                  fmt::arg("seconds", token_lifetime / 1s), fmt::arg("kubeconfig", kubeconfig_file));
  return {{manifests_file, with_heading("What " + worker + "'s agent needs on its cluster", manifests)},
          {kubeconfig_script,
           with_heading("Makes the kubeconfig that " + worker + "'s agent needs under systemd", script)}};
}

bool is_generated(std::string_view content) {
  return trim(content.substr(0, content.find('\n'))).ends_with(generated_notice);
}

std::vector<Json> enrolled_manifests(const config::Config& config, rules::Side side,
                                     const std::vector<rbac::Grant>& grants, const std::string& enrollment,
                                     const AccountSpec& spec) {
  std::vector<Json> objects = rbac::access_manifests(config, side, grants, "", spec.generation);
  for (Json& object : objects) {
    if (text_at(object, "kind") == "Namespace") continue;
    Json& metadata = object["metadata"];
    metadata["labels"][marks::enrolled_label] = enrollment;
    if (spec.generation > 0) metadata["labels"][marks::generation_label] = std::to_string(spec.generation);
    if (text_at(object, "kind") != "ServiceAccount") continue;
    if (spec.is_rotating) metadata["labels"][marks::rotating_label] = "true";
    if (spec.key_salt > 0) metadata["annotations"][marks::key_salt] = std::to_string(spec.key_salt);
    if (spec.issued_to) metadata["annotations"][marks::issued_to] = *spec.issued_to;
    if (spec.token_lifetime)
      metadata["annotations"][marks::token_lifetime] = fmt::format("{}s", *spec.token_lifetime / 1s);
  }
  return objects;
}

std::vector<Json> mailbox_objects(const config::Record& record) {
  const std::string ns = mailbox::namespace_beside(record.ns);
  return {rbac::manifest("v1", "ConfigMap", ns, mailbox::inbox_of(record.name)),
          rbac::manifest("v1", "ConfigMap", ns, mailbox::holds_of(record.name)),
          rbac::manifest("v1", "Secret", ns, mailbox::outbox_of(record.name)), update_object(record)};
}

Json update_object(const config::Record& record) {
  return rbac::manifest("v1", "Secret", mailbox::namespace_beside(record.ns), mailbox::update_of(record.name));
}

Serial posted_serial(const Json& update_object) {
  return serial_in(at(update_object, "metadata", "annotations", marks::serial));
}

std::vector<rbac::Grant> grants_for(const FleetFile& file, const config::Config& config, rules::Side side,
                                    const rbac::Discovery& discovery, bool renews, Serial generation) {
  const auto renewing = renews ? std::optional(rbac::account_for(config, side, generation)) : std::nullopt;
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
  const auto is_open = [](const Json& account) { return issued_to_of(account) == ""; };
  if (names_this || (std::ranges::all_of(holder.accounts, is_open) && !holder.has_reported)) return false;
  // No account names a cluster, as after --hubs-only, an earlier release, or work by hand. So it must show that it is
  // it.
  return !holder.is_enrolled_here && (was_enrolled || !holder.has_agent_here);
}

std::vector<std::string> exposures_of(const FleetFile& file, const config::Config& config,
                                      const rbac::Discovery& discovery) {
  std::vector<std::string> warnings;
  if (file.hub_kind() == HubKind::hive &&
      rbac::opens_all_secrets(config, grants_for(file, config, rules::Side::hub, discovery, false)))
    warnings.push_back(rbac::open_secrets_warning(config));

  const config::Config &one = file.common(), other = file.config_for("y").value_or(one);
  std::vector<std::string> shared;
  std::ranges::set_intersection(private_reach(file, one, discovery), private_reach(file, other, discovery),
                                std::back_inserter(shared));
  const bool has_a_choice = file.hub_kind() == HubKind::plain;
  if (!shared.empty())
    warnings.push_back("every worker can reach all " + join(shared, ", ") +
                       (has_a_choice ? "; to keep sources private, put ${worker} in their namespace" : ""));

  for (std::size_t index = 0; index < one.sync.size(); ++index) {
    const config::SyncRule& rule = one.sync[index];
    if (!is_bundle_rule(rule) || rule.bundle.ns != other.sync[index].bundle.ns || !rule.bundle.namespaces.empty())
      continue;
    warnings.push_back(
        fmt::format("whoever can write a {} in {} has every right on every worker; limit the rule {} with `namespaces`",
                    rule.bundle.kind, rule.bundle.ns, rule.name));
  }
  return warnings;
}

}  // namespace hubtether::fleet
