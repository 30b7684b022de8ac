// Tries a config on the real clusters before the agent keeps it. It only reads, and on connections of its own, so sync
// goes on undisturbed.
#pragma once

#include <deque>

#include "hubtether/daemon/hub_registry.h"
#include "hubtether/daemon/update_rules.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class UpdateTrial {
 public:
  // `present` has the renewed tokens, for the hubs to which `tried` brings no new one.
  UpdateTrial(config::Config in_force, config::Config tried, const HubRegistry::CredentialsByName& present,
              kube::Client& worker, const net::Dialer& dial, Scope& parent);

  // It may be run again, on the same connections. `footing` is asked once the hubs have answered.
  Task<Result<>> run(std::function<Footing()> footing, Stop stop);

 private:
  Task<> read_record(std::size_t hub, Stop stop);
  Task<Result<>> check_rights(kube::Client& client, rules::Side side, std::string cluster, Stop stop);

  const config::Config in_force_, tried_;
  kube::Client& worker_;
  Scope scope_;
  std::deque<kube::Client> hubs_;
  std::vector<election::Observation> observations_;
  bool goes_back_ = false;
};

}  // namespace hubtether::daemon
