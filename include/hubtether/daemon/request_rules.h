// What each request does. Pure.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/daemon/elector.h"
#include "hubtether/hub/requests.h"
#include "hubtether/plan/planner.h"

namespace hubtether::daemon {

struct Request {
  std::string type, hub, duration;
  std::string holds;  // their ids, run together
  Duration age{};     // how long it has waited for an agent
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

// The rest is for requests on a hub. Only the newest answers are kept, so a request older than all of them may have
// run.
bool may_have_run(const hub::Request& request, const std::vector<RequestAnswer>& answers);
void remember(const hub::Request& request, const RequestOutcome& outcome, std::vector<RequestAnswer>& answers);

// Why it does not count on the followed hub, whose claim has that date; nothing if it does.
std::optional<RequestOutcome> why_not_on(const std::string& hub, std::optional<WallTime> claim,
                                         const hub::Request& request, WallTime hub_time);

}  // namespace hubtether::daemon
