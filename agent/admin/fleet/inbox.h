// An administrator's side of the workers' mailboxes: where a worker listens, and putting requests there.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/hub/requests.h"

namespace hubtether::admin {

inline constexpr std::size_t workers_at_once = 16;

std::string mailbox_of(const FleetSession& session, const std::string& worker);

// The hub on which a request for it counts.
std::size_t listening_hub(const FleetSession& session, const std::string& worker);
// Whether it is known to be running, and to follow a hub.
bool is_listening(const fleet::Member& member);
// Completes "worker-1: ...". Empty if its agent and its rights on that hub let it use the mailbox.
Task<std::string> why_no_mailbox(FleetSession& session, std::string worker, std::size_t hub);
Task<bool> worker_may(FleetSession& session, std::string worker, std::size_t hub, rbac::Grant what, std::string verb);

hub::Request new_request(const FleetSession& session, const std::string& worker, std::size_t hub,
                         const std::string& type, Duration lifetime);
// It also takes out the requests that have expired.
Task<Result<>> post(FleetSession& session, std::string worker, std::size_t hub, hub::Request request);
Task<> withdraw(FleetSession& session, std::string worker, std::size_t hub, hub::Request request);

// One error or warning for each reason, however many workers have it.
class Complaints {
 public:
  void add(const std::string& worker, const std::string& why) { workers_[why].push_back(worker); }
  void tell_as_errors(Session& session) const;
  void tell_as_warnings(Session& session) const;

 private:
  std::vector<std::string> lines() const;

  std::map<std::string, std::vector<std::string>> workers_;
};

}  // namespace hubtether::admin
