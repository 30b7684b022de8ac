// What each request does. Pure.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/daemon/elector.h"
#include "hubtether/plan/planner.h"

namespace hubtether::daemon {

struct Request {
  std::string type, hub, duration;
  std::string holds;  // their ids, run together
  Duration age{};     // how long it has waited for an agent
};

struct RequestOutcome {
  bool valid = true, executed = false;
  std::string reason, message;
};

// What a request may read and change.
struct RequestContext {
  const config::Config& config;
  const Elector& elector;
  state::State& state;
  plan::Planner& planner;
  MonoTime now;
  WallTime wall_time;
};

// Nothing while it is too early to tell.
std::optional<RequestOutcome> carry_out(const Request& request, const RequestContext& context);

}  // namespace hubtether::daemon
