// `fleet rescue`.
#include "hubtether/admin/fleet_rescue.h"

#include <fmt/core.h>

#include "commands.h"
#include "worker_groups.h"

namespace hubtether::cli {
namespace {

using fleet::Restoration;

const char* action_name(Restoration::Action action) {
  constexpr std::array names{"none", "create", "change", "delete"};
  return names.at(static_cast<std::size_t>(action));
}

bool is_to_be_written(const Restoration& source) { return source.action != Restoration::Action::none; }

void print_rescue(const admin::RescuePlan& plan) {
  Table table{{"ACTION", "SOURCE", "FROM"}};
  for (const Restoration& each : plan.sources | std::views::filter(is_to_be_written)) {
    const Tone tone = each.action == Restoration::Action::remove ? Tone::bad : Tone::plain;
    table.push_back({{action_name(each.action), tone},
                     each.source.str(),
                     each.workers.size() > 3 ? counted(each.workers.size(), "worker") : join(each.workers, ",")});
  }
  if (table.size() > 1) print_table(table);
}

void tell_losses(admin::Session& session, admin::RescuePlan& plan) {
  for (const Restoration& each : plan.sources) {
    if (!each.refusal.empty()) session.error(each.source.str() + " is not restored: " + each.refusal);
  }
  std::ranges::sort(plan.losses, {}, &admin::RescuePlan::Loss::worker);
  WorkerGroups losses;
  for (const auto& [worker, what] : plan.losses) losses.add(worker, {what.object + " is not restored: " + what.why});
  for (const std::string& line : losses.lines()) session.error(line);
}

Json rescue_json(const admin::RescuePlan& plan, const std::string& hub) {
  Json json = {{"hub", hub},
               {"answered", plan.answered},
               {"sources", Json::array()},
               {"losses", Json::array()},
               {"savedIn", plan.saved_in.empty() ? Json() : Json(plan.saved_in)}};
  for (const Restoration& each : plan.sources) {
    json["sources"].push_back({{"source", each.source.str()},
                               {"action", action_name(each.action)},
                               {"workers", each.workers},
                               {"restored", each.is_done},
                               {"problem", each.refusal.empty() ? Json() : Json(each.refusal)}});
  }
  for (const auto& [worker, what] : plan.losses)
    json["losses"].push_back({{"worker", worker}, {"object", what.object}, {"problem", what.why}});
  return json;
}

Task<int> confirm_and_restore(admin::FleetSession& session, const Options& options, std::size_t hub,
                              admin::RescuePlan& plan, Duration timeout) {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(plan.sources, is_to_be_written));
  if (plan.sources.empty() && plan.losses.empty() && !plan.answered.empty())
    session.tell(admin::Notice::step, fmt::format("{} has missed nothing that {} got", options.hub,
                                                  counted(plan.answered.size(), "worker")));
  if (count == 0) co_return fine;
  if (!options.json()) print_rescue(plan);
  if (const auto status =
          unless_agreed(session, options, fmt::format("Write {} on {}?", counted(count, "source"), options.hub)))
    co_return *status;
  co_await restore(session, hub, plan, options.fleet_file(), timeout);
  const auto done = std::ranges::count_if(plan.sources, &Restoration::is_done);
  session.tell(admin::Notice::step,
               fmt::format("restored {} of {} on {}", done, counted(plan.sources.size(), "source"), options.hub));
  co_return fine;
}

}  // namespace

Task<int> fleet_rescue(admin::FleetSession& session, const Options& options) {
  const auto hub = session.config.find_hub(options.hub);
  if (!hub) co_return complain(misuse, hub.error().message);
  const auto timeout = parse_duration(options.timeout);
  if (!timeout) co_return complain(misuse, "--timeout: expected a duration such as 30s or 5m");
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  const auto workers = co_await session.choose_workers(*choice, admin::FleetSession::Reading::reports_and_records);
  if (workers && !session.is_up(*hub)) session.error(options.hub + " cannot be written while it cannot be read");
  for (const std::string& trusted : workers ? options.trusted : std::vector<std::string>()) {
    if (!std::ranges::binary_search(*workers, trusted))
      co_return complain(misuse, "--trust: " + shorten(trusted, 80) + " is not one of the workers");
  }
  admin::RescuePlan plan;
  int status = fine;
  if (workers && session.is_up(*hub)) {
    plan = co_await plan_rescue(session, *hub, *workers, {options.trusted.begin(), options.trusted.end()}, *timeout);
    status = co_await confirm_and_restore(session, options, *hub, plan, *timeout);
    tell_losses(session, plan);
  }
  co_return std::max(status,
                     conclude(session, options, options.json() ? rescue_json(plan, options.hub) : Json::object()));
}

}  // namespace hubtether::cli
