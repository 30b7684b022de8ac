#include "hubtether/daemon/request_rules.h"

#include <fmt/core.h>

#include "hubtether/state/request.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_names = 3;

RequestOutcome invalid(std::string reason, std::string message) {
  return {false, false, std::move(reason), std::move(message)};
}
RequestOutcome refused(std::string reason, std::string message) {
  return {true, false, std::move(reason), std::move(message)};
}
RequestOutcome executed(std::string reason, std::string message) {
  return {true, true, std::move(reason), std::move(message)};
}

// When a pin or a pause ends; or else why there is none.
tl::expected<WallTime, RequestOutcome> end_of(const Request& request, WallTime now) {
  const auto duration = state::request_duration(request.duration);
  if (!duration) return tl::unexpected(invalid("BadDuration", "`for` " + duration.error().message));
  if (request.age >= *duration) return tl::unexpected(refused("Expired", "its time ran out before an agent saw it"));
  return now + (*duration - request.age);
}

RequestOutcome pin(const Request& request, const RequestContext& context) {
  const auto hub = context.config.find_hub(request.hub);
  if (!hub) return invalid("UnknownHub", hub.error().message);
  const auto until = end_of(request, context.wall_time);
  if (!until) return until.error();
  const election::Decision& decision = context.elector.decision();
  if (decision.refuses_pin) return refused("Frozen", "refused while the followed hub is frozen: " + decision.reason);
  if (context.elector.observation(*hub).answer != election::Observation::Answer::record) {
    return refused("HubUnavailable", request.hub + " cannot be pinned: " + decision.hubs[*hub].detail);
  }
  context.state.pin = {request.hub, *until};
  return executed("Pinned", fmt::format("pinned to {} until {}", request.hub, format_time(*until)));
}

RequestOutcome unpin(state::State& state) {
  if (!state.pin) return executed("NotPinned", "there was no pin");
  RequestOutcome outcome = executed("Unpinned", "the pin on " + state.pin->hub + " is removed");
  state.pin.reset();
  return outcome;
}

RequestOutcome pause(const Request& request, const RequestContext& context) {
  const auto until = end_of(request, context.wall_time);
  if (!until) return until.error();
  context.state.paused_until = *until;
  return executed("Paused", "paused until " + format_time(*until));
}

RequestOutcome resume(const RequestContext& context) {
  if (context.config.paused) return refused("PausedByConfig", "the config has paused: true; remove that to resume");
  if (!context.state.paused_until) return executed("NotPaused", "there was no pause");
  context.state.paused_until.reset();
  return executed("Resumed", "the pause is over");
}

std::optional<RequestOutcome> decide_on_holds(const Request& request, const RequestContext& context) {
  const auto listed = state::parse_ids(trim(request.holds));
  if (!listed || listed->empty()) return invalid("BadHolds", "`holds` must have the ids of holds, run together");
  const election::Decision& decision = context.elector.decision();
  plan::Planner& planner = context.planner;
  if (decision.starting || (decision.active && !is_loaded(planner.view(), table::Lists::whole_or_failing)))
    return std::nullopt;
  if (!planner.view().objects.followed())
    return refused("Searching", "it needs a hub, and there is none: " + decision.reason);

  const bool approves = request.type == "approve";
  const std::set<holds::ObjectId> ids(listed->begin(), listed->end());
  const auto decided = approves ? planner.approve(ids, context.now) : planner.disown(ids, context.now);
  if (decided.empty())
    return refused("NothingHeld", "none of them is held any more, or can be seen on the hub and the worker");
  std::vector<std::string> names;
  for (const auto& object : decided | std::views::take(max_names)) names.push_back(shorten(object.name, 80));
  if (decided.size() > max_names) names.emplace_back("...");
  return executed(approves ? "Approved" : "Disowned",
                  fmt::format("{} {}: {}", approves ? "approved" : "disowning", counted(decided.size(), "held object"),
                              join(names, ", ")));
}

}  // namespace

std::optional<RequestOutcome> carry_out(const Request& request, const RequestContext& context) {
  const std::string& type = request.type;
  if (type == "approve" || type == "disown") return decide_on_holds(request, context);
  if (type == "pause") return pause(request, context);
  if (type == "resume") return resume(context);
  if (type != "pin" && type != "unpin") {
    return invalid("UnknownRequest", "\"" + type + "\" is not one of pin, unpin, pause, resume, approve, disown");
  }
  if (context.elector.decision().starting) return std::nullopt;
  return type == "pin" ? pin(request, context) : unpin(context.state);
}

bool may_have_run(const hub::Request& request, const std::vector<RequestAnswer>& answers) {
  return std::ranges::count(answers, request.id, &RequestAnswer::id) > 0 ||
         (answers.size() >= state::State::max_answers && request.created <= answers.front().created);
}

void remember(const hub::Request& request, const RequestOutcome& outcome, std::vector<RequestAnswer>& answers) {
  answers.insert(std::ranges::upper_bound(answers, request.created, {}, &RequestAnswer::created),
                 {request.id, request.type, request.created, outcome});
  if (answers.size() > state::State::max_answers) answers.erase(answers.begin());
}

std::optional<RequestOutcome> why_not_on(const std::string& hub, std::optional<WallTime> claim,
                                         const hub::Request& request, WallTime hub_time) {
  constexpr std::array types{"approve", "disown", "pause", "resume"};
  if (std::ranges::count(types, request.type) == 0)
    return invalid("UnknownRequest", "\"" + request.type + "\" is not one of pause, resume, approve, disown");
  if (hub_time >= request.expires) return refused("Expired", "its time ran out before an agent saw it");
  if (!request.hub.empty() && request.hub != hub)
    return refused("OtherHub", "it was made for " + request.hub + ", and the worker follows " + hub);
  if (request.claim && request.claim != claim)
    return refused("OtherClaim", "there has been a promotion since it was made");
  return std::nullopt;
}

}  // namespace hubtether::daemon
