// The namespaces, the account and the roles that give an agent its grants, for `manifests` to print and `fleet enroll`
// to apply. Pure.
#pragma once

#include "hubtether/rbac/grants.h"

namespace hubtether::rbac {

inline constexpr const char* rbac_version = "rbac.authorization.k8s.io/v1";

Json manifest(const std::string& api_version, const std::string& kind, const std::string& ns, const std::string& name);

// Each rotation makes an account with roles of its own, named after its `generation`. The first has none.
kube::ServiceAccount account_for(const config::Config& config, rules::Side side, Serial generation = 0);
// Of the account on a hub that this token is for. 0 for any other token.
Serial generation_of_token(const config::Config& config, const std::string& token);

// In an order that applies in one go. With a `user`, the roles are bound to that and there is no account.
std::vector<Json> access_manifests(const config::Config& config, rules::Side side, const std::vector<Grant>& grants,
                                   const std::string& user = "", Serial generation = 0);

}  // namespace hubtether::rbac
