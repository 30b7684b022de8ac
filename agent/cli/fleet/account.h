// One worker's account and roles on one cluster: making them, and taking them away. They carry a label, by which they
// are found again whatever the fleet file says by then.
#pragma once

#include "../admin.h"
#include "../permissions.h"

namespace hubtether::cli {

class Account {
 public:
  Account(Admin& cluster, const config::Config& config, rules::Side side, std::string enrollment);

  Task<Result<>> check_unclaimed();                  // by another worker
  Task<Result<>> create(std::vector<Grant> grants);  // with the namespaces that the roles are in
  Task<Result<std::string>> issue_token(Duration lifetime);

  // Returns once the cluster refuses the account, with how many objects went.
  Task<Result<std::size_t>> revoke();

 private:
  Task<Result<std::size_t>> remove_all_but(std::vector<Json> kept);
  Task<> wait_until_refused();

  Admin& cluster_;
  const config::Config& config_;
  rules::Side side_;
  std::string enrollment_;
  kube::ServiceAccount account_;
};

}  // namespace hubtether::cli
