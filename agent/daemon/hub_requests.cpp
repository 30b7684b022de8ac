#include "hubtether/daemon/hub_requests.h"

#include <algorithm>

namespace hubtether::daemon {

HubRequests::HubRequests(std::deque<hub::Mailbox>& mailboxes, const Elector& elector, state::State& state,
                         Callbacks callbacks, Scope& parent)
    : mailboxes_(mailboxes), elector_(elector), state_(state), callbacks_(std::move(callbacks)), scope_(parent) {
  scope_.spawn(run());
}

bool HubRequests::is_waiting(const hub::Request& request) const {
  return !request.is_rescue() && !may_have_run(request, state_.answers);
}

bool HubRequests::may_be_paused(std::size_t hub) const {
  const auto pauses = [this](const hub::Request& each) { return each.type == "pause" && is_waiting(each); };
  return !mailboxes_[hub].has_tried() || std::ranges::any_of(mailboxes_[hub].requests(), pauses);
}

Task<> HubRequests::run() {
  const Stop stop = scope_.token();
  const auto waits = std::bind_front(&HubRequests::is_waiting, this);
  for (int failures = 0; !stop.stop_requested();) {
    const auto hub = elector_.decision().active;
    if (!hub || std::ranges::none_of(mailboxes_[*hub].requests(), waits)) {
      co_await wake_.wait(stop);
    } else if (co_await execute_waiting(*hub)) {
      failures = 0;
    } else {
      co_await runtime::sleep(backoff(failures++, 100ms, 5s), stop);
    }
  }
}

// False if some must be tried again.
Task<bool> HubRequests::execute_waiting(std::size_t hub) {
  const Stop stop = scope_.token();
  const auto hub_time = co_await mailboxes_[hub].read_inbox(stop);
  if (!hub_time) co_return false;
  const std::vector<hub::Request> requests = mailboxes_[hub].requests();
  // The fence: a hub that had conceded before it stored these must not be heard.
  const Sequence received = callbacks_.read_record(hub);
  const auto is_followed = [&] { return !stop.stop_requested() && elector_.decision().active == hub; };
  while (is_followed() && elector_.observation(hub).started < received) co_await wake_.wait(stop);

  const std::string& name = elector_.settings().hubs[hub].name;
  bool are_all_done = true;
  for (const hub::Request& request : requests) {
    if (!is_followed() || !is_waiting(request)) continue;
    const auto claim = state_.memory.hubs.contains(name) ? state_.memory.hubs.at(name).claim : std::nullopt;
    auto outcome = why_not_on(name, claim ? claim->updated : std::nullopt, request, *hub_time);
    const Duration age = std::max<Duration>(*hub_time - request.created, 0s);
    if (!outcome) outcome = callbacks_.execute({request.type, "", request.duration, request.holds, age});
    are_all_done &= outcome.has_value();
    if (!outcome) continue;
    remember(request, *outcome, state_.answers);
    callbacks_.concluded(request.id, *outcome);
  }
  co_return are_all_done;
}

}  // namespace hubtether::daemon
