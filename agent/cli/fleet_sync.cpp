// `fleet sync`.
#include "hubtether/admin/fleet_sync.h"

#include <fmt/core.h>

#include "commands.h"
#include "output.h"

namespace hubtether::cli {
namespace {

using fleet::CopyStep;

constexpr std::size_t plain_steps_shown = 50;  // those that are saved or left are all shown

const char* action_name(const CopyStep& step) {
  return step.action == fleet::CopyAction::create   ? "create"
         : step.action == fleet::CopyAction::remove ? "delete"
                                                    : "change";
}

void print_sync(const std::vector<CopyStep>& steps) {
  Table table{{"ACTION", "SOURCE", "NOTES"}};
  std::size_t plain = 0;
  for (const CopyStep& step : steps) {
    if (step.obstacle == fleet::CopyObstacle::none && step.action != fleet::CopyAction::remove &&
        ++plain > plain_steps_shown)
      continue;
    const Cell notes = admin::is_saved_first(step) ? Cell("saved first: " + step.why, Tone::warning)
                       : step.why.empty()          ? Cell("")
                                                   : Cell("left alone: " + step.why, Tone::bad);
    table.push_back({action_name(step), step.source.str() + (step.is_record ? " (labels and values)" : ""), notes});
  }
  print_table(table);
  if (plain > plain_steps_shown)
    print_line(fmt::format("and {} more to create or change; -o json lists them", plain - plain_steps_shown));
}

Json sync_json(const admin::SyncOutcome& outcome, const std::string& hub) {
  Json steps = Json::array();
  for (const CopyStep& step : outcome.steps) {
    steps.push_back({{"action", action_name(step)},
                     {"source", step.source.str()},
                     {"saved", admin::is_saved_first(step)},
                     {"problem", step.why.empty() ? Json() : Json(step.why)}});
  }
  return {{"hub", hub},
          {"sources", std::move(steps)},
          {"written", outcome.written},
          {"savedIn", outcome.saved_in.empty() ? Json() : Json(outcome.saved_in)}};
}

Task<int> serve_sync(admin::FleetSession& session, const Options& options) {
  std::optional<HostPort> listen;
  if (!options.listen.empty()) {
    const auto address = config::parse_listen(options.listen);
    if (!address) co_return complain(misuse, "--listen: " + address.error().message);
    listen = *address;
  }
  if (std::ranges::count_if(session.hubs, [](const admin::Cluster& hub) { return !hub.failure(); }) < 2)
    co_return complain(misuse, "it takes two hubs, each with a context in the kubeconfig");
  const auto served = co_await keep_in_step(session, listen);
  co_return served ? fine : complain(finding, served.error().message);
}

}  // namespace

Task<int> fleet_sync(admin::FleetSession& session, const Options& options) {
  if (options.watch) co_return co_await serve_sync(session, options);
  if (options.hub.empty()) co_return complain(misuse, "name the hub to fill, or give --watch");
  const auto hub = session.config.find_hub(options.hub);
  if (!hub) co_return complain(misuse, hub.error().message);
  const auto timeout = parse_duration(options.timeout);
  if (!timeout) co_return complain(misuse, "--timeout: expected a duration such as 30s or 5m");
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  std::optional<int> stopped;
  const auto agree = [&](const std::vector<CopyStep>& steps) {
    if (!options.json()) print_sync(steps);
    const auto count = static_cast<std::size_t>(std::ranges::count_if(steps, admin::can_be_taken));
    if (count > 0)
      stopped = unless_agreed(session, options, fmt::format("Write {} on {}?", counted(count, "source"), options.hub));
    return !stopped;
  };
  const admin::SyncOptions asked{*hub, *choice, options.fleet_file(), *timeout};
  const admin::SyncOutcome outcome = co_await sync_once(session, asked, agree);
  co_return std::max(stopped.value_or(fine),
                     conclude(session, options, options.json() ? sync_json(outcome, options.hub) : Json::object()));
}

}  // namespace hubtether::cli
