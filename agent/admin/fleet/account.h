// One worker's account and roles on one cluster: making them, and taking them away. They carry a label, by which they
// are found again whatever the fleet file says by then.
#pragma once

#include "hubtether/admin/cluster.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {

class Account {
 public:
  Account(Cluster& cluster, const config::Config& config, rules::Side side, std::string enrollment);

  Task<Result<>> check_unclaimed();                        // by another worker
  Task<Result<>> create(std::vector<rbac::Grant> grants);  // with the namespaces that the roles are in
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
