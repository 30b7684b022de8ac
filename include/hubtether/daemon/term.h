// All that an instance does while it holds the Lease under one config: probe the hubs, elect, store, sync.
#pragma once

#include "hubtether/daemon/probe.h"
#include "hubtether/daemon/progress.h"
#include "hubtether/daemon/requests.h"
#include "hubtether/daemon/state.h"
#include "hubtether/daemon/status.h"
#include "hubtether/kube/lease_clock.h"

namespace hubtether::daemon {

class Term {
 public:
  // `changed` is called when the phase or a verdict changes.
  Term(config::Config config, kube::Client& worker, const kube::LeaseClock& lease, Counters& counters,
       std::function<void()> changed, net::Scope& parent);

  // Until stopped, or until someone else has written the state. Must end before this is destroyed.
  Task<> run(Stop stop);

  void lease_moved();
  void close_spare_connections();
  Json status();

 private:
  struct Hub {
    Hub(const config::Hub& settings, net::Scope& scope) : client(settings.access, kube::Client::Role::hub, scope) {}

    kube::Client client;
    std::optional<Probe> probe;
    std::optional<Duration> probe_time;
    Digest warned_about;  // the claim and the CAs, when `warnings` were worked out
    std::vector<std::string> warnings;
    std::optional<election::Relocation> relocation;
    bool relocation_known = false, relocation_counts = false;
  };

  // term.cpp
  Task<bool> load_state(Stop stop);
  void start_engine();
  void start_probes();
  void on_read(std::size_t hub, Reading reading, Duration took);
  void on_planned();
  void decide();
  void serve(std::size_t hub);
  void state_changed();
  bool state_stored() const { return stored_revision_ == revision_; }
  Task<Result<>> save(Duration timeout, Stop stop);
  Task<> keep_state_stored();

  // term_requests.cpp
  std::optional<RequestOutcome> execute(const Request& request);
  RequestOutcome pin(const Request& request);

  // term_status.cpp
  void show();
  void check_claim(std::size_t hub, const Json& record);
  void track_relocation(std::size_t hub, const election::Record& record);
  Json hub_status(std::size_t hub);

  const config::Config config_;
  const election::Settings settings_;
  const std::vector<rules::Rule> rules_;
  kube::Client& worker_;
  const kube::LeaseClock& lease_;
  Counters& counters_;
  std::function<void()> changed_;

  net::Scope scope_;
  sync::Gate gate_;
  Events events_;
  std::deque<Hub> hubs_;
  std::optional<sync::Engine> engine_;
  std::optional<Progress> progress_;
  std::optional<Requests> requests_;

  std::vector<election::Observation> observations_;
  election::Decision decision_;
  election::Decision shown_;         // the latest whose memory is stored
  std::vector<Switch> unannounced_;  // until they are stored
  std::optional<Moment> switched_at_;
  bool synced_ = false, ending_ = false;
  net::Signal wake_;

  StateStore store_;
  State state_;
  std::string load_error_, save_error_;
  std::uint64_t revision_ = 0, stored_revision_ = 0;
  std::uint64_t ledger_decisions_ = 0, stored_progress_ = 0;
  net::Signal unsaved_;
};

}  // namespace hubtether::daemon
