// All that an instance does while it holds the Lease under one config. It only joins the parts: monitors feed the
// elector, its decisions move the gate and the engine, and the keeper stores them.
#pragma once

#include <deque>

#include "hubtether/daemon/announcer.h"
#include "hubtether/daemon/hub_diagnostics.h"
#include "hubtether/daemon/key_keeper.h"
#include "hubtether/daemon/plan_recorder.h"
#include "hubtether/daemon/progress.h"
#include "hubtether/daemon/remote_control.h"
#include "hubtether/daemon/requests.h"
#include "hubtether/daemon/source_keeper.h"
#include "hubtether/daemon/update_rules.h"
#include "hubtether/hub/monitor.h"

namespace hubtether::daemon {

class LeaderSession {
 public:
  struct Hub {
    std::shared_ptr<kube::Client> client;
    hub::Reading latest;  // from the session before a reload; else no answer yet
  };

  struct Callbacks {
    std::function<void()> changed;       // the phase or a verdict
    std::function<void()> answered;      // a request on a hub
    std::function<void()> apps_changed;  // the state of an application that has a revision may have
  };

  // `hubs` is parallel to the config's.
  LeaderSession(config::Config config, std::vector<Hub> hubs, kube::Client& worker, const kube::Lease& lease,
                Counters& counters, Callbacks callbacks, Scope& parent);

  // Until stopped, or until someone else has written the state or the key. Must end before this is destroyed.
  Task<> run(Stop stop);

  void set_lease(MonoTime write_until);
  void close_spare_connections();
  Status status();
  std::optional<Footing> footing();  // nothing until every hub has answered or timed out
  kube::Client& client(std::size_t hub) { return *hubs_[hub].client; }
  hub::Reading latest_reading(std::size_t hub) const;
  std::optional<MonoTime> first_asked_at() const { return first_asked_at_; }  // the hubs, for their records

 private:
  Task<bool> load_state(Stop stop);
  void start_engine();
  void start_requests();
  void start_monitors();
  void on_read(std::size_t hub, hub::Reading reading, Duration took);
  void on_planned();
  void on_store_attempted();
  std::optional<RequestOutcome> execute(const Request& request);
  void decide();
  void apply_decision();
  void announce();
  bool holds_lease() const { return gate_.holds_lease(runtime::now()); }

  const config::Config config_;
  std::vector<rules::Rule> rules_;  // fixed once the engine has started
  std::vector<Hub> hubs_;
  kube::Client& worker_;
  Counters& counters_;
  std::function<void()> changed_, answered_, apps_changed_;
  std::uint64_t planned_revision_ = 0;

  Scope scope_;
  plan::Gate gate_;
  Events events_;
  Elector elector_;
  Announcer announcer_;
  StateKeeper keeper_;
  KeyKeeper key_keeper_;
  std::vector<HubDiagnostics> diagnostics_;

  // These start once the state is loaded.
  std::optional<engine::Engine> engine_;
  std::optional<SourceKeeper> sources_;  // if a rule keeps its sources, and there is a standby
  std::optional<RemoteControl> remote_;  // with reports
  std::optional<PlanRecorder> recorder_;
  std::optional<Progress> progress_;
  std::optional<Requests> requests_;
  std::deque<hub::HubMonitor> monitors_;
  std::optional<MonoTime> first_asked_at_;

  std::string load_error_;
  bool key_changed_ = false, ending_ = false;
  Signal wake_;
};

}  // namespace hubtether::daemon
