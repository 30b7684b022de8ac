#include "hubtether/fleet/standby_report.h"

#include "hubtether/core/exposition.h"

namespace hubtether::fleet {

Json to_json(const std::vector<StandbyStatus>& hubs) {
  Json json = {{"version", HUBTETHER_VERSION}, {"hubs", Json::array()}};
  for (const StandbyStatus& hub : hubs) {
    Json problems = Json::array();
    for (const auto& [source, why] : hub.problems) problems.push_back({{"source", source}, {"message", why}});
    json["hubs"].push_back({{"name", hub.name},
                            {"error", hub.error.empty() ? Json() : Json(hub.error)},
                            {"inStep", hub.in_step},
                            {"pending", hub.pending},
                            {"failed", hub.failed},
                            {"leftAlone", hub.left_alone},
                            {"lagSeconds", to_seconds(hub.lag)},
                            {"problems", std::move(problems)}});
  }
  return json;
}

std::string metrics_text(const std::vector<StandbyStatus>& hubs) {
  Exposition out;
  out.each("standby_hub_readable", "Whether the hub answers, and all its sources are listed.", hubs, "hub",
           [](const StandbyStatus& hub) { return hub.error.empty(); });
  out.each("standby_lag_seconds", "The age of the oldest change that has yet to be copied to the hub.", hubs, "hub",
           [](const StandbyStatus& hub) { return to_seconds(hub.lag); });
  out.family("standby_sources", "The sources and records for which the hub is a standby.");
  for (const StandbyStatus& hub : hubs) {
    for (const auto& [state, count] : {std::pair("in_step", hub.in_step),
                                       {"pending", hub.pending},
                                       {"failed", hub.failed},
                                       {"left_alone", hub.left_alone}})
      out.sample(count, {{"hub", hub.name}, {"state", state}});
  }
  out.each("standby_writes_total", "Sources and records created, changed or deleted on the hub.", hubs, "hub",
           &StandbyStatus::writes);
  return out.take();
}

std::string trouble_of(const StandbyStatus& hub) {
  if (!hub.error.empty() || hub.problems.empty()) return hub.error;
  std::vector<std::string> first;
  for (const auto& [source, why] : hub.problems | std::views::take(3))
    first.push_back(fmt::format("{}: {}", source, why));
  return fmt::format("{} left alone, {} failed; {}", hub.left_alone, hub.failed, join(first, "; "));
}

}  // namespace hubtether::fleet
