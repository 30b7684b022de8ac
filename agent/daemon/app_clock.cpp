#include "hubtether/daemon/app_clock.h"

namespace hubtether::daemon {

void AppClock::note(std::vector<AppStatus>& apps, MonoTime now) {
  auto before = std::exchange(seen_, {});
  for (AppStatus& app : apps) {
    if (app.wanted == 0) continue;
    Seen& seen = seen_[{app.rule, app.name}] = before[{app.rule, app.name}];
    if (seen.revision != app.wanted) seen = {app.wanted, now};
    seen.is_arriving &= app.state == AppStatus::pending || app.state == AppStatus::unhealthy;
    seen.healthy_since =
        app.state == AppStatus::healthy ? std::optional(seen.healthy_since.value_or(now)) : std::nullopt;
    if (seen.healthy_since) app.healthy_seconds = (now - *seen.healthy_since) / 1s;
  }
}

std::optional<MonoTime> AppClock::arriving_since() const {
  std::optional<MonoTime> latest;
  for (const auto& [app, seen] : seen_) {
    if (seen.is_arriving) latest = std::max(latest, std::optional(seen.arrived));
  }
  return latest;
}

}  // namespace hubtether::daemon
