// `fleet update`.
#include "hubtether/admin/fleet_update.h"

#include <fmt/core.h>

#include <array>

#include "commands.h"
#include "worker_groups.h"

namespace hubtether::cli {
namespace {

using admin::Delivery;

std::size_t count_in_state(const std::vector<Delivery>& deliveries, Delivery::State state) {
  return static_cast<std::size_t>(std::ranges::count(deliveries, state, &Delivery::state));
}

void print_deliveries(const std::vector<Delivery>& deliveries) {
  WorkerGroups groups;
  for (const Delivery& each : deliveries) {
    if (each.state == Delivery::State::planned) groups.add(each.worker, {join(each.changes, "; ")});
  }
  print_table(groups.table({"CHANGES"}));
}

Json deliveries_json(const std::vector<Delivery>& deliveries) {
  constexpr std::array states{"planned", "left-out", "sent", "refused", "taken"};
  Json workers = Json::array();
  for (const Delivery& each : deliveries) {
    workers.push_back({{"name", each.worker},
                       {"changes", each.changes},
                       {"state", states.at(static_cast<std::size_t>(each.state))},
                       {"serial", each.serial > 0 ? Json(each.serial) : Json()},
                       {"problem", each.problem.empty() ? Json() : Json(each.problem)}});
  }
  return {{"workers", workers}};
}

}  // namespace

Task<int> fleet_update(admin::FleetSession& session, const Options& options) {
  const auto timeout = parse_duration(options.timeout);
  if (!timeout) co_return complain(misuse, "--timeout: expected a duration such as 30s or 5m");
  const auto lifetime = token_lifetime_of(options);
  if (!lifetime) co_return complain(misuse, lifetime.error().message);
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  const auto keys = admin::load_keys(options.key_file());
  if (!keys)
    co_return complain(misuse, keys.error().message + "; updates need the key that the first `fleet enroll` made");

  std::optional<int> stopped = fine;
  const auto agree = [&](const std::vector<Delivery>& plan) {
    if (!options.json()) print_deliveries(plan);
    const std::string workers = counted(count_in_state(plan, Delivery::State::planned), "worker");
    stopped = unless_agreed(session, options, "Update " + workers + "?");
    return !stopped;
  };
  const admin::UpdateOptions asked{*choice, options.rotate, *lifetime, *timeout};
  const admin::Deliveries outcome = co_await update_fleet(session, *keys, asked, agree);
  if (!stopped) {
    session.tell(admin::Notice::step, fmt::format("the update is in force on {} of {}",
                                                  count_in_state(outcome.workers, Delivery::State::taken),
                                                  counted(outcome.workers.size(), "worker")));
  }
  const int status = conclude(session, options, deliveries_json(outcome.workers));
  co_return outcome.is_misconfigured ? misuse : std::max(status, stopped.value_or(fine));
}

}  // namespace hubtether::cli
