#include "hubtether/daemon/request_rules.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/report/hold_list.h"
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
    return refused("HubUnavailable", request.hub + " does not answer with the record: " + decision.hubs[*hub].detail);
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

// Counts holds, and names the first few.
class Roll {
 public:
  void add(const holds::HeldObject& object) {
    if (count_++ < max_names) names_.push_back(shorten(object.name, 80));
  }
  std::size_t count() const { return count_; }
  std::string objects() const { return fmt::format("{} held object{}", count_, count_ == 1 ? "" : "s"); }
  std::string names() const { return join(names_, ", ") + (count_ > max_names ? ", ..." : ""); }

 private:
  std::size_t count_ = 0;
  std::vector<std::string> names_;
};

// Counts objects, not stored holds: a hold can outlast its object for as long as some list is missing.
RequestOutcome approve_prunes(const Request& request, const RequestContext& context) {
  plan::Planner& planner = context.planner;
  const auto last_hold_at = planner.view().holds.last_added_at();
  if (last_hold_at && context.now - *last_hold_at < request.age) {
    return refused("Expired", "more objects have been held since it was made; look at them, and ask again");
  }
  const std::set<holds::ObjectId> approved = planner.approve_prunes(context.now);
  Roll going, waiting;
  std::string why;
  for (const auto& [terms, objects] : report::list_holds(planner, context.now)) {
    for (const holds::HeldObject& object : objects) {
      if (!approved.contains(object.id)) continue;
      (terms.why == holds::being_carried_out ? going : waiting).add(object);
      if (terms.why != holds::being_carried_out) why = terms.why;
    }
  }
  const std::size_t unseen =
      has_seen_every_object(planner.view()) ? 0 : approved.size() - going.count() - waiting.count();
  std::vector<std::string> parts;
  if (going.count() > 0) parts.push_back(going.objects() + " will be pruned");
  if (waiting.count() > 0) parts.push_back(waiting.objects() + " cannot be pruned yet: " + why);
  if (unseen > 0) parts.push_back(fmt::format("the agent has yet to list the objects of {} approved holds", unseen));
  if (parts.empty()) return executed("NothingHeld", "no prune was held");
  return executed("Approved", join(parts, "; "));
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
  Roll decided;
  for (const holds::HeldObject& object :
       approves ? planner.approve(ids, context.now) : planner.disown(ids, context.now))
    decided.add(object);
  if (decided.count() == 0)
    return refused("NothingHeld", "none of them is held any more, or can be seen on the hub and the worker");
  return executed(approves ? "Approved" : "Disowned",
                  fmt::format("{} {}: {}", approves ? "approved" : "disowning", decided.objects(), decided.names()));
}

}  // namespace

std::optional<RequestOutcome> carry_out(const Request& request, const RequestContext& context) {
  const std::string& type = request.type;
  if (type == "approve-prune") return approve_prunes(request, context);
  if (type == "approve" || type == "disown") return decide_on_holds(request, context);
  if (type == "pause") return pause(request, context);
  if (type == "resume") return resume(context);
  if (type != "pin" && type != "unpin") {
    return invalid("UnknownRequest",
                   "\"" + type + "\" is not one of pin, unpin, pause, resume, approve, disown, approve-prune");
  }
  if (context.elector.decision().starting) return std::nullopt;
  return type == "pin" ? pin(request, context) : unpin(context.state);
}

}  // namespace hubtether::daemon
