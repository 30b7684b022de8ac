// What a config needs to be allowed, for `check` to test and `manifests` to print.
#pragma once

#include <set>

#include "hubtether/config/config.h"
#include "hubtether/kube/client.h"

namespace hubtether::cli {

// A permission in RBAC's terms.
struct Grant {
  std::string ns;  // empty for the whole cluster
  std::string group, resource, subresource, name;
  std::vector<std::string> verbs;
  std::string unserved;  // if the server does not know the kind, its words

  std::string str() const;
};

// As (apiVersion, kind).
std::set<std::pair<std::string, std::string>> kinds_needed(const config::Config& config, rules::Side side);

// Asks `server`, if there is one, what each kind is called; otherwise follows the usual way to form a plural.
// `renewing` is the account that renews its token on that side, if one does.
Task<std::vector<Grant>> grants_needed(const config::Config& config, rules::Side side, kube::Client* server,
                                       std::optional<kube::ServiceAccount> renewing);

// What KubeSlice's controller grants its own worker program, to which `publish` hands the agent's token.
std::vector<Grant> stock_worker_grants(const std::string& project);

}  // namespace hubtether::cli
