// An operator's connection to one cluster. It waits out throttling, tries again after a passing fault, and stops
// asking a cluster that has stopped answering.
#pragma once

#include "hubtether/kube/list.h"
#include "hubtether/rbac/grants.h"

namespace hubtether::admin {

// Must outlive its requests.
class Cluster {
 public:
  Cluster(std::string name, const kube::Access& access, net::Peer peer, Scope& parent);

  // A first, short question, so that a cluster which hangs costs no more than `timeout`. It asks for Leases in `ns`, as
  // an API server whose etcd hangs still answers discovery.
  Task<> probe(std::string ns, Duration timeout);
  WallTime now() const { return runtime::wall_time() + clock_ahead_; }  // by the cluster's clock
  void give_up(Error why) { failure_ = std::move(why); }
  void try_again() { failure_.reset(); }
  const std::optional<Error>& failure() const { return failure_; }  // after which nothing more is sent

  Task<Result<Json>> call(kube::Call call);
  Task<Result<kube::Resource>> discover(std::string api_version, std::string kind);
  // Of all that `config` needs here. It fails rather than guess: a role for a guessed name could replace one that
  // works.
  Task<Result<rbac::Discovery>> discover_all(const config::Config& config, rules::Side side);
  // The rights that `config` needs here. It asks each name once, and guesses the rest after the first silence.
  Task<std::vector<rbac::Grant>> grants_needed(const config::Config& config, rules::Side side,
                                               std::optional<kube::ServiceAccount> renewing);
  // Whether `user`, or else this login, may do that. It asks once.
  Task<Result<bool>> allows(rbac::Grant what, std::string verb, Duration timeout, std::string user = "");
  // An object may be handed over twice.
  Task<Result<>> list(kube::Query query, kube::ObjectSink sink, bool metadata_only = false);

  // Each takes a manifest, of which the last three need only the type and the name.
  Task<Result<>> apply(Json object);
  Task<Result<Json>> get_or_create(Json object);
  Task<Result<Json>> find(Json object);  // null if there is none
  Task<Result<>> merge(Json object, Json patch);
  Task<Result<std::size_t>> remove(Json object);  // how many went: 0 or 1

  const std::string& name() const { return name_; }
  kube::Client& client() { return client_; }
  const kube::Route& route() { return client_.credentials().route(); }

 private:
  template <typename T>
  Task<Result<T>> persist(std::function<Task<Result<T>>()> attempt);

  std::string name_;
  kube::Client client_;
  std::optional<Error> failure_;
  Duration clock_ahead_{};
};

std::string display_name(const Json& object);  // "Role fleet/hubtether-w1"

// No answer from an API server, as opposed to a refusal.
bool is_outage(const Error& error);

// The certificates of the CA bundle that it gives; empty for the system's roots.
Result<std::string> ca_of(const kube::Access& access);

}  // namespace hubtether::admin
