#include "hubtether/config/config.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "hubtether/core/text.h"

namespace hubtether::config {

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

bool Config::renews_a_hub_token() const { return std::ranges::any_of(hubs, &Hub::renew); }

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
  std::vector<rules::Rule> built;
  for (const SyncRule& rule : sync) {
    switch (rule.type) {
      case SyncRule::Type::mirror:
        built.push_back(rules::mirror(rule.name, rule.mirror));
        break;
      case SyncRule::Type::bundle:
        built.push_back(rules::bundle(rule.name, rule.bundle));
        break;
      case SyncRule::Type::kubeslice:
        built.push_back(rules::kubeslice(rule.name, record.ns, rule.kubeslice));
        break;
      case SyncRule::Type::sync_sets:
        built.push_back(rules::sync_sets(rule.name, record.ns));
        break;
    }
    built.back().policy = rule.policy;
  }
  if (!publish_secrets.empty()) built.emplace_back(rules::publish(publish_rule, publish_secrets)).syncs_objects = false;
  return built;
}

}  // namespace hubtether::config
