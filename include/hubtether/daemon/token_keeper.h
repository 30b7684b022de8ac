// Renews the tokens that the config asks for, and keeps them across restarts. Every instance renews its own token for
// the worker. Only the Lease's holder renews the hubs'; the others take them from the Secret.
#pragma once

#include "hubtether/daemon/hub_registry.h"
#include "hubtether/kube/cache.h"
#include "hubtether/state/tokens.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class TokenKeeper final : kube::Cache<state::HubTokens> {
 public:
  TokenKeeper(kube::Client& worker, std::string ns, HubRegistry& registry, Scope& parent);

  void configure(const config::Config& config);
  void set_leading(bool leading);

  // Waits for the first read of the Secret, or its failure. The tokens in the files may have expired long ago.
  Task<> wait_for_stored(Stop stop);

 private:
  void renew_worker_token(bool wanted);
  void offer_stored();
  bool has(const std::string& hub, const kube::Renewal& renewal) const;
  Task<Result<>> store(std::string hub, kube::Renewal renewal, Stop stop);

  state::HubTokens convert(const Json& secret) override { return state::tokens_in(secret); }
  void updated() override { offer_stored(); }
  void synced() override;
  void interrupted(const Error& why) override;

  kube::Client& worker_;
  std::string ns_;
  HubRegistry& registry_;
  Scope scope_;
  std::optional<Scope> watching_, renewing_worker_, renewing_hubs_;

  HubRegistry::CredentialsByName hubs_;  // those that renew
  bool leading_ = false;
  std::optional<kube::Renewal> in_file_;
  std::optional<Result<>> read_;  // how the latest list of the Secret ended
  Signal was_read_;
};

}  // namespace hubtether::daemon
