#include "hubtether/config/config.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"

namespace hubtether::config {
namespace {

// What `fleet apply` stores is for a bundle rule alone, and its earlier revisions are for no worker.
rules::MirrorOptions without_revisions(rules::MirrorOptions mirror, const std::vector<SyncRule>& rules) {
  const auto is_beside = [&](const SyncRule& rule) {
    return rule.type == SyncRule::Type::bundle && rule.bundle.kind == mirror.kind &&
           (mirror.ns.empty() || rule.bundle.ns == mirror.ns);
  };
  if (!mirror.up && std::ranges::any_of(rules, is_beside))
    mirror.label_selector += (trim(mirror.label_selector).empty() ? "!" : ",!") + std::string(marks::revision_of_label);
  return mirror;
}

}  // namespace

Result<std::size_t> Config::find_hub(const std::string& name) const {
  std::vector<std::string> names;
  for (const Hub& hub : hubs) {
    if (hub.name == name) return names.size();
    names.push_back(hub.name);
  }
  return fail("no hub is called \"" + shorten(name, 80) + "\"; the config has " + join(names, ", "));
}

Result<kube::Access> Config::worker_access() const {
  if (worker.access) return *worker.access;
  if (!worker.mistake.empty()) return fail(worker.mistake);
  const std::string list = environment("KUBECONFIG");
  if (list.empty())
    return fail("worker.kubeconfig: is required outside a pod (neither KUBERNETES_SERVICE_HOST nor KUBECONFIG is set)");
  const auto access = kube::access_by_kubeconfig_list(list, "");
  return access ? access : fail("KUBECONFIG", access.error());
}

std::string with_worker(std::string text, const std::string& worker) {
  boost::replace_all(text, worker_variable, worker);
  return text;
}

election::Settings Config::election_settings() const {
  election::Settings settings{.follow_older_claims = election.follow_older_claims};
  for (const Hub& hub : hubs) settings.hubs.push_back({hub.name, hub.access.route.endpoint.str(), hub.identity});
  return settings;
}

std::vector<rules::Rule> Config::build_rules() const {
  const auto build = [&](const SyncRule& rule) {
    if (rule.type == SyncRule::Type::mirror) return rules::mirror(rule.name, without_revisions(rule.mirror, sync));
    if (rule.type == SyncRule::Type::bundle) return rules::bundle(rule.name, rule.bundle);
    if (rule.type == SyncRule::Type::kubeslice) return rules::kubeslice(rule.name, record.ns, rule.kubeslice);
    return rules::sync_sets(rule.name, record.ns, rule.sync_sets);
  };
  std::vector<rules::Rule> built;
  built.reserve(sync.size() + 1);
  for (const SyncRule& rule : sync) built.emplace_back(build(rule)).policy = rule.policy;
  if (!publish_secrets.empty()) built.emplace_back(rules::publish(publish_rule, publish_secrets)).syncs_objects = false;
  return built;
}

Result<HostPort> parse_listen(const std::string& address) {
  auto listen = parse_host_port(address.starts_with(':') ? "0.0.0.0" + address : address);
  if (listen && listen->host == "localhost") listen->host = "127.0.0.1";
  return !listen || is_ip_address(listen->host) ? listen
                                                : fail("expected an IP address and a port, such as 127.0.0.1:9440");
}

}  // namespace hubtether::config
