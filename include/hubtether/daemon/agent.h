// The agent without its process: it competes for the Lease, and runs a leader's session while it holds it.
// It reaches the world only through the runtime and the dialer, so the simulator runs this very class.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/daemon/status.h"
#include "hubtether/net/transport.h"

namespace hubtether::daemon {

class Agent {
 public:
  // `config` must have access to the worker. `changed` is called when the phase, a verdict or the Lease's holder does.
  Agent(config::Config config, net::Dialer dial, std::function<void()> changed = [] {});
  ~Agent();

  // Returns after stop(), once the writes in flight have ended and the Lease is handed over. Must end before this is
  // destroyed.
  Task<> run();
  void stop();

  void reconfigure(config::Config config);
  void set_config_error(std::string error);  // why a new config was refused, for the reports; empty if none was
  void close_spare_connections();

  Status status();
  // Why this instance could not lead, whatever the hubs do; nothing if it could. See Fitness.
  Task<std::optional<std::string>> unfit_reason(Stop stop);
  const Counters& counters() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hubtether::daemon
