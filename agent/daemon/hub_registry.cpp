#include "hubtether/daemon/hub_registry.h"

#include <algorithm>

namespace hubtether::daemon {

void HubRegistry::configure(const std::vector<config::Hub>& hubs) {
  CredentialsByName next;
  for (const config::Hub& hub : hubs) {
    const auto known = std::ranges::find_if(credentials_, [&](const auto& each) {
      return each.second->access().without_login() == hub.access.without_login();
    });
    next[hub.name] =
        known != credentials_.end() ? known->second : std::make_shared<kube::Credentials>(hub.access, scope_);
    next[hub.name]->set_login(hub.access.login);
  }
  credentials_ = std::move(next);
  std::erase_if(clients_, [this](const auto& each) {
    const auto credentials = credentials_.find(each.first);
    return credentials == credentials_.end() || credentials->second.get() != &each.second->credentials();
  });
}

std::shared_ptr<kube::Client> HubRegistry::client(const std::string& hub) {
  std::shared_ptr<kube::Client>& kept = clients_[hub];
  if (!kept) kept = std::make_shared<kube::Client>(credentials_.at(hub), net::Peer::hub, dial_);
  return kept;
}

std::vector<hub::Reading> HubRegistry::readings_for(const config::Config& config, MonoTime now) {
  using Answer = election::Observation::Answer;
  if (record_ != config.record) {
    readings_.clear();
    record_ = config.record;
    asked_at_.reset();
  }
  std::vector<hub::Reading> readings;
  for (const config::Hub& hub : config.hubs) {
    election::Observation& seen =
        readings.emplace_back(std::move(readings_[hub.access.route.endpoint.str()])).observation;
    seen.started = seen.finished = 0;  // older than any reading of the new session
    if (seen.answer == Answer::none_yet && asked_at_ && now - *asked_at_ >= config.election.timeout) {
      seen = {.answer = Answer::unreachable, .detail = "no answer since the config changed"};
    }
  }
  readings_.clear();
  return readings;
}

void HubRegistry::keep_reading(const config::Hub& hub, hub::Reading reading) {
  readings_[hub.access.route.endpoint.str()] = std::move(reading);
}

}  // namespace hubtether::daemon
