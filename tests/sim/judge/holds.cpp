#include "judge/holds.h"

namespace hubtether::sim {

void HoldTimers::run(HubId hub, bool running) {
  count_until_now();
  following_.at(hub) = running;
  downward_run_.at(hub) = running && caches_.watches_sources(hub);
  upward_run_.at(hub) = running && caches_.watches_sources(worker);
}

void HoldTimers::count_until_now() {
  const Duration passed = world_.now() - counted_until_;
  if (passed == 0s) return;
  counted_until_ = world_.now();
  for (const HubId hub : world_.setup.hubs) {
    if (following_.at(hub)) followed_.at(hub) += passed;
    for (Key key = 0; key < world_.setup.keys(); ++key) {
      if (!(world_.setup.is_upward(key) ? upward_run_ : downward_run_).at(hub)) continue;
      Absence& absence = absences_[{hub, key}];
      absence.waited += passed;
      const Duration over = absence.waited - world_.setup.hold;
      if (over >= 0s && !absence.hold_ended) absence.hold_ended = world_.now() - over;
    }
  }
}

void HoldTimers::hear_requests(const std::vector<const Version*>& requests) {
  for (const Version* version : requests) {
    const Request request = Request::from_json(version->object);
    unanswered_[version->born] = request.answered ? std::vector<Hold>() : request.holds;
  }
  note_approvals();
}

// The agent may carry a request out at any time until it has answered.
void HoldTimers::note_approvals() {
  for (const auto& [request, holds] : unanswered_) {
    for (const Hold& hold : holds) {
      if (!hold.prunes) continue;
      for (const HubId hub : world_.setup.hubs) {
        auto& approved = absences_[{hub, hold.key}].approved;
        approved = approved.value_or(world_.now());
      }
    }
  }
}

void HoldTimers::commit(HubId active) {
  count_until_now();
  for (const HubId hub : world_.setup.hubs) {
    if (hub != active) followed_.at(hub) = {};
  }
  std::erase_if(absences_, [&](const auto& absence) {
    const auto& [hub, key] = absence.first;
    const ServerId sources = world_.setup.source_server(key, hub);
    return hub != active || (caches_.wants(sources, key) && caches_.watches_sources(sources) &&
                             caches_.watches_copies(world_.setup.copy_server(key, hub)));
  });
  note_approvals();
}

}  // namespace hubtether::sim
