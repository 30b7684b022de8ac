// The credentials that a command uses: an operator's kubeconfig, or the agent's renewed tokens.
#pragma once

#include "hubtether/admin/session.h"

namespace hubtether::admin {

// By that kubeconfig, or if it is empty by $KUBECONFIG.
Result<kube::Access> own_access(const std::string& kubeconfig, const std::string& context);

// A claim written through the wrong kubeconfig would land on the wrong cluster, so `access` must lead to this hub.
Result<kube::Access> administrator_access(const config::Config& config, const config::Hub& hub, kube::Access access);

// An administrator's kubeconfig, with a context for each hub and worker.
struct Contexts {
  std::string kubeconfig;                      // by default $KUBECONFIG, or else ~/.kube/config
  std::map<std::string, std::string> renamed;  // by cluster, those that are not named as it

  Result<kube::Access> access_to(const std::string& cluster) const;
  // Each hub must have a context. With `only_needed`, just that one must, or any if it is empty: a hub that is gone may
  // have taken its along.
  Result<HubLogins> hub_logins(const config::Config& config, const std::optional<std::string>& only_needed) const;
};

// Makes it the config in force: the agent may have taken an update, and renewed tokens that have long expired here.
Task<Result<>> take_what_is_stored(config::Config& config);

}  // namespace hubtether::admin
