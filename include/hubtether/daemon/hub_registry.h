// What survives a config reload for each hub: its credentials, its connections and its latest reading.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/hub/record.h"

namespace hubtether::daemon {

class HubRegistry {
 public:
  HubRegistry(net::Dialer dial, Scope& parent) : dial_(std::move(dial)), scope_(parent) {}

  // A hub keeps its credentials for as long as the way to it stays the same. A new token or CA goes into those.
  void configure(const std::vector<config::Hub>& hubs);
  using CredentialsByName = std::map<std::string, std::shared_ptr<kube::Credentials>>;
  const CredentialsByName& credentials() const { return credentials_; }

  // The same client for one session after another, so a reload costs a hub no handshakes.
  std::shared_ptr<kube::Client> client(const std::string& hub);
  void disconnect() { clients_.clear(); }

  // For a session that begins now. Only the first waits for every hub: after a reload, a hub that hangs must not keep
  // the agent from following another.
  std::vector<hub::Reading> readings_for(const config::Config& config, MonoTime now);
  // The wait for the hubs begins when a session first asks them, which it does only once it has loaded the state.
  void note_asked(MonoTime when) { asked_at_ = asked_at_.value_or(when); }
  void keep_reading(const config::Hub& hub, hub::Reading reading);
  void forget_readings() { record_.reset(); }

 private:
  net::Dialer dial_;
  Scope scope_;
  CredentialsByName credentials_;
  std::map<std::string, std::shared_ptr<kube::Client>> clients_;

  std::map<std::string, hub::Reading> readings_;  // by endpoint, which a new name does not change
  std::optional<config::Record> record_;          // that was read
  std::optional<MonoTime> asked_at_;
};

}  // namespace hubtether::daemon
