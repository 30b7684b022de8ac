#include "hubtether/daemon/request_rules.h"

#include <fmt/core.h>

#include "hubtether/state/request.h"

namespace hubtether::daemon {
namespace {

RequestOutcome invalid(std::string reason, std::string message) {
  return {false, false, std::move(reason), std::move(message)};
}
RequestOutcome refused(std::string reason, std::string message) {
  return {true, false, std::move(reason), std::move(message)};
}
RequestOutcome executed(std::string reason, std::string message) {
  return {true, true, std::move(reason), std::move(message)};
}

RequestOutcome pin(const Request& request, const config::Config& config, const Elector& elector, state::State& state,
                   WallTime now) {
  const auto hub = config.find_hub(request.hub);
  if (!hub) return invalid("UnknownHub", hub.error().message);
  const auto duration = state::pin_duration(request.duration);
  if (!duration) return invalid("BadDuration", "`for` " + duration.error().message);
  if (request.age >= *duration) return refused("Expired", "its time ran out before an agent saw it");
  const election::Decision& decision = elector.decision();
  if (decision.refuses_pin) return refused("Frozen", "refused while the followed hub is frozen: " + decision.reason);
  if (elector.observation(*hub).answer != election::Observation::Answer::record) {
    return refused("HubUnavailable", request.hub + " does not answer with the record: " + decision.hubs[*hub].detail);
  }
  state.pin = {request.hub, now + (*duration - request.age)};
  return executed("Pinned", fmt::format("pinned to {} until {}", request.hub, format_time(state.pin->until)));
}

RequestOutcome unpin(state::State& state) {
  if (!state.pin) return executed("NotPinned", "there was no pin");
  RequestOutcome outcome = executed("Unpinned", "the pin on " + state.pin->hub + " is removed");
  state.pin.reset();
  return outcome;
}

}  // namespace

std::optional<RequestOutcome> change_pin(const Request& request, const config::Config& config, const Elector& elector,
                                         state::State& state, WallTime now) {
  if (request.type != "pin" && request.type != "unpin") {
    return invalid("UnknownRequest", "\"" + request.type + "\" is not one of pin, unpin, approve-prune");
  }
  if (elector.decision().starting) return std::nullopt;
  return request.type == "pin" ? pin(request, config, elector, state, now) : unpin(state);
}

RequestOutcome approve_prunes(const Request& request, plan::Planner& planner, MonoTime now) {
  const auto last_hold_at = planner.view().holds.last_added_at();
  if (last_hold_at && now - *last_hold_at < request.age) {
    return refused("Expired", "more objects have been held since it was made; look at them, and ask again");
  }
  const std::size_t approved = planner.approve_prunes(now);
  if (approved == 0) return executed("NothingHeld", "nothing was held");
  return executed("Approved", fmt::format("{} held object{} will be pruned", approved, approved == 1 ? "" : "s"));
}

}  // namespace hubtether::daemon
