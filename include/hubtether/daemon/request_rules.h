// What pin, unpin and approve-prune do. Pure.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/daemon/elector.h"
#include "hubtether/plan/planner.h"

namespace hubtether::daemon {

struct Request {
  std::string type, hub, duration;
  Duration age{};  // how long it has waited for an agent
};

struct RequestOutcome {
  bool valid = true, executed = false;
  std::string reason, message;
};

// Any request but approve-prune. Sets or removes the pin in `state`. Nothing while it is too early to tell.
std::optional<RequestOutcome> change_pin(const Request& request, const config::Config& config, const Elector& elector,
                                         state::State& state, WallTime now);

RequestOutcome approve_prunes(const Request& request, plan::Planner& planner, MonoTime now);

}  // namespace hubtether::daemon
