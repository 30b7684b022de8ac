// One worker's account and roles on one cluster: making them, and taking them away. They carry a label, by which they
// are found again whatever the fleet file says by then.
#pragma once

#include "hubtether/admin/cluster.h"
#include "hubtether/fleet/accounts.h"
#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {

inline constexpr Duration token_cache = 12s;  // an API server accepts a deleted account's token for 10 s more

class Account {
 public:
  enum class OldRights { removed, kept };

  Account(Cluster& cluster, const config::Config& config, rules::Side side, std::string enrollment);

  Task<Result<Json>> get();                   // the newest ServiceAccount, whoever made it; null if there is none
  Task<Result<>> check_unclaimed();           // by another worker
  Task<Result<std::vector<Json>>> objects();  // all that were enrolled, in the order in which they are to go
  // With the namespaces that the roles are in. Other generations stay as they are. On a hub, the rights
  // that are not among `grants` go, unless they are `kept`.
  Task<Result<kube::ServiceAccount>> create(std::vector<rbac::Grant> grants, fleet::AccountSpec spec = {},
                                            OldRights old = OldRights::removed);

  Task<Result<std::size_t>> revoke();  // as take_away(), of every generation

 private:
  Cluster& cluster_;
  const config::Config& config_;
  rules::Side side_;
  std::string enrollment_;
};

// The accounts and roles with such labels, in the order in which they are to go. One may be handed over twice.
Task<Result<>> list_enrolled(Cluster& cluster, std::string selector, kube::ObjectSink sink);
void add_once(std::vector<Json>& objects, Json object);
const Json* newest_account(const std::vector<Json>& objects);

Task<Result<>> apply_all(Cluster& cluster, std::vector<Json> manifests);  // a Namespace that is there stays as it is
Task<Result<std::string>> issue_token(Cluster& cluster, kube::ServiceAccount account, Duration lifetime);

// Returns how many went. With a `record`, it returns once the hub refuses that to the accounts among them.
Task<Result<std::size_t>> take_away(Cluster& cluster, std::optional<config::Record> record, std::vector<Json> objects);

}  // namespace hubtether::admin
