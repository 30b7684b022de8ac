// Turns the status into a report, and hands it to a reporter for each hub. Lasts for one session of the leader.
#pragma once

#include <deque>

#include "hubtether/daemon/app_clock.h"
#include "hubtether/daemon/hub_registry.h"
#include "hubtether/daemon/status.h"
#include "hubtether/hub/reporter.h"

namespace hubtether::daemon {

class Reports {
 public:
  Reports(const config::Config& config, HubRegistry& hubs, std::function<Status()> status, Scope& parent);

  void changed() { changed_.notify(); }  // the phase or a verdict
  void apps_changed() {                  // perhaps; a rollout may be waiting for that
    if (runtime::now() >= may_look_at_) changed_.notify();
  }
  void sign_off();  // the agent is stopping
  // Must end before this is destroyed. It waits a moment for a sign-off to be written.
  Task<> close();

  const std::string& error(std::size_t hub) const { return reporters_[hub].error(); }

 private:
  Task<> follow_status();

  const config::Config config_;
  std::function<Status()> status_;
  Scope scope_;
  std::deque<hub::Reporter> reporters_;
  Signal changed_;
  AppClock app_clock_;
  MonoTime may_look_at_;
  std::optional<MonoTime> signed_off_at_;
};

}  // namespace hubtether::daemon
