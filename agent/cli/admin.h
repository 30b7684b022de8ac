// An operator's connection to one cluster. It waits out throttling, tries again after a passing fault, and stops
// asking a cluster that has stopped answering.
#pragma once

#include "hubtether/election/record.h"
#include "hubtether/kube/list.h"

namespace hubtether::cli {

// Must outlive its requests.
class Admin {
 public:
  Admin(std::string name, const kube::Access& access, net::Peer peer, Scope& parent);

  // A first, short question, so that a cluster which hangs costs no more than `timeout`. It asks for Leases in `ns`, as
  // an API server whose etcd hangs still answers discovery.
  Task<> probe(std::string ns, Duration timeout);
  WallTime now() const { return runtime::wall_time() + clock_ahead_; }  // by the cluster's clock
  void give_up(Error why) { failure_ = std::move(why); }
  const std::optional<Error>& failure() const { return failure_; }  // after which nothing more is sent

  Task<Result<Json>> call(kube::Call call);
  Task<Result<kube::Resource>> discover(std::string api_version, std::string kind);
  Task<Result<>> list(kube::Query query, kube::ObjectSink sink);  // an object may be handed over twice

  // Each takes a manifest, of which `remove` needs only the type and the name.
  Task<Result<>> apply(Json object);
  Task<Result<Json>> get_or_create(Json object);
  Task<Result<bool>> remove(Json object);  // false if it was not there

  // In the status where the kind has the field, and else in the annotation.
  Task<Result<>> write_claim(kube::Query record, election::Record read, election::Claim claim, std::string ca);

  const std::string& name() const { return name_; }
  kube::Client& client() { return client_; }

 private:
  template <typename T>
  Task<Result<T>> persist(std::function<Task<Result<T>>()> attempt);
  Task<Result<Json>> patch_claim(const std::string& path, const Json& body);

  std::string name_;
  kube::Client client_;
  std::optional<Error> failure_;
  Duration clock_ahead_{};
};

// No answer from an API server, as opposed to a refusal.
bool is_outage(const Error& error);

// The certificates of the CA bundle that it gives; empty for the system's roots.
Result<std::string> ca_of(const kube::Access& access);

// Runs `work` for 0 to `count` - 1, `width` at a time.
Task<> in_parallel(std::size_t count, std::size_t width, std::function<Task<>(std::size_t)> work);

}  // namespace hubtether::cli
