#include "hubtether/daemon/announcer.h"

#include <fmt/core.h>

#include "hubtether/core/log.h"

namespace hubtether::daemon {
namespace {

bool is_trouble(election::HubVerdict verdict) {
  using election::HubVerdict;
  return verdict != HubVerdict::Active && verdict != HubVerdict::Standby && verdict != HubVerdict::NoClaim &&
         verdict != HubVerdict::Relocated;
}

}  // namespace

bool Announcer::show_stored(election::Decision decision) {
  for (const state::Switch& change : unannounced_) {
    ++counters_.switches;
    events_.normal("HubSwitched", "switching from " + change.from + " to " + change.to + ": " + change.reason);
  }
  unannounced_.clear();
  return show(std::move(decision));
}

bool Announcer::show_unstored(election::Decision decision, const std::string& error) {
  decision.phase = election::Phase::Searching;
  decision.active.reset();
  decision.reason = error;
  return show(std::move(decision));
}

bool Announcer::show(election::Decision decision) {
  const election::Decision before = std::exchange(shown_, std::move(decision));
  if (shown_.starting) return false;

  bool changed = before.starting || before.phase != shown_.phase || before.active != shown_.active ||
                 before.pinned != shown_.pinned;
  if (changed) {
    const std::string phase(to_string(shown_.phase));
    const std::string line =
        fmt::format("{}{}: {}", phase, shown_.active ? " " + settings_.hubs[*shown_.active].name : "", shown_.reason);
    shown_.active ? events_.normal(phase.c_str(), line) : events_.warning(phase.c_str(), line);
  }
  for (std::size_t hub = 0; hub < shown_.hubs.size(); ++hub) {
    const auto& [verdict, detail] = shown_.hubs[hub];
    if (!before.starting && verdict == before.hubs[hub].verdict) continue;
    changed = true;
    log::write(is_trouble(verdict) ? log::Level::warn : log::Level::info,
               fmt::format("{} is {}: {}", settings_.hubs[hub].name, to_string(verdict), detail));
  }
  return changed;
}

}  // namespace hubtether::daemon
