#include "hubtether/fleet/fleet_file.h"

#include <algorithm>

#include "hubtether/core/file.h"
#include "hubtether/core/mailbox.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"

namespace hubtether::fleet {
namespace {

// A scalar keeps its spelling, as the config reads `identity: 007` as text. No key is left null: Helm would drop it.
Json as_written(const YamlNode& node, const std::string& worker) {
  if (node.kind == YamlNode::Kind::scalar) {
    Json typed = plain_yaml_scalar(node.value);
    return !node.quoted && dump(typed) == node.value ? typed : Json(config::with_worker(node.value, worker));
  }
  Json value = node.kind == YamlNode::Kind::list ? Json::array() : Json::object();
  for (const YamlNode& child : node.children) {
    const bool is_rule = child.key == "bundle" || child.key == "kubeslice" || child.key == "syncSets";
    if ((child.kind == YamlNode::Kind::null && !is_rule) || child.key.starts_with("x-")) continue;
    (value.is_array() ? value.emplace_back() : value[child.key]) = as_written(child, worker);
  }
  return value;
}

}  // namespace

Result<FleetFile> FleetFile::parse(std::string path, std::string text) {
  FleetFile file;
  file.path_ = std::move(path);
  file.text_ = std::move(text);
  auto common = file.config_for("x");
  if (!common) return fail(common.error());
  file.common_ = std::move(*common);
  file.namespace_ = parse_yaml_tree(file.text_)->find("cluster")->find("namespace")->value;
  return file;
}

Result<FleetFile> FleetFile::load(const std::string& path) {
  return read_file(path).and_then([&](std::string text) { return parse(path, std::move(text)); });
}

bool FleetFile::resembles(const std::string& path) {
  const Json document = read_file(path).and_then(parse_yaml).value_or(Json());
  const auto has_credential = [](const Json& hub) {
    return hub.contains("tokenFile") || hub.contains("certFile") || hub.contains("kubeconfig");
  };
  const Json& record = at(document, "cluster");
  const auto& hubs = elements(at(document, "hubs"));
  return record.is_object() && !record.contains("name") && !record.contains("labelSelector") && !hubs.empty() &&
         std::ranges::none_of(hubs, has_credential);
}

HubKind FleetFile::hub_kind() const {
  const std::string group = group_of(common_.record.api_version);
  return group == group_of(config::Record{}.api_version) ? HubKind::kubeslice
         : group == "hive.openshift.io"                  ? HubKind::hive
                                                         : HubKind::plain;
}

Result<config::Config> FleetFile::config_for(const std::string& worker) const {
  if (!is_dns_subdomain(worker) || as_label_value(worker) != worker) {
    return fail("\"" + shorten(worker, 80) +
                "\" cannot name a worker; use up to 63 lower-case letters, digits, dashes and dots");
  }
  auto config = config::parse_fleet(path_, text_, worker);
  const auto opens_mailbox = [&](const config::SyncRule& rule) {
    const std::string mailbox = mailbox::namespace_beside(config->record.ns);
    return (rule.mirror.up ? rule.mirror.to_ns : rule.mirror.ns) == mailbox || rule.bundle.ns == mailbox;
  };
  if (config && std::ranges::any_of(config->sync, opens_mailbox))
    return fail("a rule of \"" + worker + "\" would open the fleet's mailbox, " +
                mailbox::namespace_beside(config->record.ns));
  return config;
}

Json FleetFile::document_for(const std::string& worker) const {
  Json document = as_written(*parse_yaml_tree(text_), worker);
  document["cluster"]["name"] = worker;
  return document;
}

std::string FleetFile::shared_namespace() const {
  return namespace_.find(config::worker_variable) == std::string::npos ? namespace_ : "";
}

std::string FleetFile::enrollment_of(const std::string& worker) const {
  return as_label_value(namespace_for(worker) + "." + worker);
}

}  // namespace hubtether::fleet
