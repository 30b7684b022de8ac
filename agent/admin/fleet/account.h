// One worker's account and roles on one cluster: making them, and taking them away. They carry a label, by which they
// are found again whatever the fleet file says by then.
#pragma once

#include "hubtether/admin/cluster.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {

inline constexpr Duration token_cache = 12s;  // an API server accepts a deleted account's token for 10 s more

class Account {
 public:
  Account(Cluster& cluster, const config::Config& config, rules::Side side, std::string enrollment);

  Task<Result<Json>> get();                   // the ServiceAccount, whoever made it; null if there is none
  Task<Result<>> check_unclaimed();           // by another worker
  Task<Result<std::vector<Json>>> objects();  // all that were enrolled, in the order in which they are to go
  // With the namespaces that the roles are in. On a hub, `issued_to` identifies the worker's cluster.
  Task<Result<>> create(std::vector<rbac::Grant> grants, std::optional<std::string> issued_to = std::nullopt);
  Task<Result<std::string>> issue_token(Duration lifetime);

  // Returns once the cluster refuses the account, with how many objects went.
  Task<Result<std::size_t>> revoke();

 private:
  Task<Result<std::size_t>> remove_all_but(std::vector<Json> kept);
  Task<> wait_until_refused();

  Cluster& cluster_;
  const config::Config& config_;
  rules::Side side_;
  std::string enrollment_;
  kube::ServiceAccount account_;
};

}  // namespace hubtether::admin
