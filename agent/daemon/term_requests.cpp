// What pin, unpin and approve-prune do.
#include <fmt/core.h>

#include "hubtether/daemon/term.h"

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

}  // namespace

RequestOutcome Term::pin(const Request& request) {
  const auto hub = config_.find_hub(request.hub);
  if (!hub) return invalid("UnknownHub", hub.error().message);
  const auto duration = pin_duration(request.duration);
  if (!duration) return invalid("BadDuration", "`for` " + duration.error().message);
  if (request.age >= *duration) return refused("Expired", "its time ran out before an agent saw it");
  if (decision_.refuses_pin) {
    return refused("Frozen", "refused while the followed hub is frozen: " + decision_.reason);
  }
  if (observations_[*hub].answer != election::Observation::Answer::record) {
    return refused("HubUnavailable", request.hub + " does not answer with the record: " + decision_.hubs[*hub].detail);
  }
  state_.pin = {request.hub, Instant::now() + (*duration - request.age)};
  return executed("Pinned", fmt::format("pinned to {} until {}", request.hub, format_instant(state_.pin->until)));
}

std::optional<RequestOutcome> Term::execute(const Request& request) {
  if (ending_) return std::nullopt;
  if (request.type == "approve-prune") {
    const auto last_hold_at = engine_->planner().pruner().last_hold_at();
    if (last_hold_at && Clock::now() - *last_hold_at < request.age) {
      return refused("Expired", "more objects have been held since it was made; look at them, and ask again");
    }
    const std::size_t approved = engine_->planner().approve_prunes(Clock::now());
    if (approved == 0) return executed("NothingHeld", "nothing was held");
    return executed("Approved", fmt::format("{} held object{} will be pruned", approved, approved == 1 ? "" : "s"));
  }
  if (request.type != "pin" && request.type != "unpin") {
    return invalid("UnknownRequest", "\"" + request.type + "\" is not one of pin, unpin, approve-prune");
  }
  if (decision_.starting) return std::nullopt;
  if (request.type == "unpin" && !state_.pin) return executed("NotPinned", "there was no pin");
  RequestOutcome outcome =
      request.type == "pin"
          ? pin(request)
          : executed("Unpinned", "the pin on " + std::exchange(state_.pin, std::nullopt)->hub + " is removed");
  state_changed();
  decide();
  return outcome;
}

}  // namespace hubtether::daemon
