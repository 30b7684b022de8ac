// What a config needs to be allowed, for `check` to test and `manifests` to print. Pure.
#pragma once

#include <set>

#include "hubtether/config/config.h"
#include "hubtether/kube/client.h"

namespace hubtether::rbac {

// A permission in RBAC's terms.
struct Grant {
  std::string ns;  // empty for the whole cluster
  std::string group, resource, subresource, name;
  std::vector<std::string> verbs;
  std::string unserved;            // if the server does not know the kind, its words
  const char* only_for = nullptr;  // what does not work without it, if sync does

  std::string str() const;
};

using Kind = std::pair<std::string, std::string>;          // apiVersion and kind
using Discovery = std::map<Kind, Result<kube::Resource>>;  // a server's answers

std::set<Kind> kinds_needed(const config::Config& config, rules::Side side);

// A kind that `discovery` lacks gets its usual plural. `renewing` is the account that renews its token on that side.
std::vector<Grant> grants_needed(const config::Config& config, rules::Side side, const Discovery& discovery,
                                 const std::optional<kube::ServiceAccount>& renewing);

// Whether these grants on a hub let the worker read every Secret beside its record, where Hive keeps the cloud's
// credentials and KubeSlice the other workers' keys.
bool opens_all_secrets(const config::Config& config, const std::vector<Grant>& grants);
std::string open_secrets_warning(const config::Config& config);

// What KubeSlice's controller grants its own worker program, to which `publish` hands the agent's token.
std::vector<Grant> stock_worker_grants(const std::string& project);

}  // namespace hubtether::rbac
