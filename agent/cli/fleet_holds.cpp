// `fleet holds`, `approve`, `disown`, `pause` and `resume`.
#include <fmt/core.h>

#include "hold_rows.h"
#include "hubtether/admin/remote.h"
#include "hubtether/state/request.h"
#include "worker_groups.h"

namespace hubtether::cli {
namespace {

using admin::Errand, admin::HoldRow;

void print_fleet_holds(const admin::FleetHolds& holds) {
  WorkerGroups groups;
  for (const auto& [worker, listing] : holds) {
    for (const auto& [terms, object] : admin::rows_of(listing)) {
      // Timers that were started together differ by moments.
      holds::HoldTerms rounded = terms;
      if (terms.left && *terms.left > 1min) rounded.left = std::chrono::ceil<std::chrono::minutes>(*terms.left);
      groups.add(worker, {terms.rule, object.name, terms.action, terms.reason, time_left(rounded).text, terms.why});
    }
  }
  print_table(groups.table({"RULE", "OBJECT", "ACTION", "REASON", "LEFT", "WHY"}));
}

// One worker at a time: the tree of a large fleet's holds would take more memory than all the rest.
void print_holds_json(const admin::Session& session, const admin::FleetHolds& holds) {
  std::size_t count = 0, unlisted = 0;
  for (const auto& [worker, listing] : holds) {
    count += admin::rows_of(listing).size();
    unlisted += listing.unlisted;
  }
  auto worker = holds.begin();
  std::vector<HoldRow> rows;
  std::string name;
  const auto next = [&](std::size_t /*index*/) {
    for (; rows.empty(); ++worker) {
      name = worker->first;
      rows = admin::rows_of(worker->second);
      std::ranges::reverse(rows);
    }
    Json json = hold_json(rows.back());
    rows.pop_back();
    json["worker"] = name;
    return json;
  };
  const Json rest = {{"ok", session.errors.empty()},
                     {"warnings", session.warnings},
                     {"errors", session.errors},
                     {"unlisted", unlisted}};
  print_json_with_list(rest, "holds", count, next);
}

Result<admin::Order> order_of(const Options& options, std::string type) {
  const bool pauses = type == "pause";
  const auto timeout = parse_duration(options.timeout);
  const auto lifetime = state::request_duration(pauses ? options.duration : options.expires);
  if (!timeout) return fail("--timeout: expected a duration such as 30s or 5m");
  if (!lifetime) return fail((pauses ? "--for " : "--expires ") + lifetime.error().message);
  return admin::Order{std::move(type), pauses ? options.duration : "", *lifetime, *timeout};
}

Json errands_json(const std::vector<Errand>& errands) {
  constexpr std::array states{"planned", "unsent", "stored", "refused", "executed"};
  Json workers = Json::array();
  for (const Errand& errand : errands) {
    workers.push_back({{"name", errand.worker},
                       {"state", states.at(static_cast<std::size_t>(errand.state))},
                       {"request", errand.request.empty() ? Json() : Json(errand.request)},
                       {"valid", errand.outcome ? Json(errand.outcome->valid) : Json()},
                       {"executed", errand.outcome ? Json(errand.outcome->executed) : Json()},
                       {"reason", errand.outcome ? Json(errand.outcome->reason) : Json()},
                       {"message", errand.message},
                       {"holds", holds_json(errand.holds)},
                       {"done", holds_json(errand.tally.done)},
                       {"queued", holds_json(errand.tally.queued)},
                       {"undone", holds_json(errand.tally.undone)}});
  }
  return workers;
}

void print_decisions(const std::vector<Errand>& errands, const std::string& type) {
  WorkerGroups groups;
  for (const Errand& errand : errands) {
    for (const auto& [terms, object] : errand.holds)
      groups.add(errand.worker, {object.name, type == "disown" ? type : terms.action});
  }
  if (!groups.empty()) print_table(groups.table({"OBJECT", "WOULD"}));
}

void tell_outcome(admin::Session& session, const std::vector<Errand>& errands, const std::string& type) {
  WorkerGroups undone;
  std::size_t done = 0, queued = 0, workers = 0;
  for (const Errand& errand : errands) {
    done += errand.tally.done.size();
    queued += errand.tally.queued.size();
    workers += errand.state == Errand::State::executed ? 1 : 0;
    for (const auto& [terms, object] : errand.tally.undone) undone.add(errand.worker, {object.name + " " + terms.why});
  }
  constexpr std::size_t most_lines = 20;
  const std::vector<std::string> lines = undone.lines();
  for (const std::string& line : lines | std::views::take(most_lines)) session.error(line);
  if (lines.size() > most_lines)
    session.error(fmt::format("and {} more; see `hubtether fleet holds`", lines.size() - most_lines));
  if (workers == 0) return;
  session.tell(admin::Notice::step,
               fmt::format("{} {} on {}{}", type == "disown" ? "disowned" : "carried out", counted(done, "hold"),
                           counted(workers, "worker"),
                           queued > 0 ? fmt::format("; {} more go after other objects have", queued) : ""));
}

Task<int> decide_for_fleet(admin::FleetSession& session, const Options& options, std::string type) {
  const auto choice = choice_of(options);
  const auto order = order_of(options, type);
  for (const Result<>& valid :
       {choice.map([](const auto&) {}), order.map([](const auto&) {}), check_selection(options)}) {
    if (!valid) co_return complain(misuse, valid.error().message);
  }
  int status = fine;
  std::vector<Errand> errands;
  if (const auto workers =
          co_await session.choose_workers(*choice, admin::FleetSession::Reading::reports_and_records)) {
    auto planned = plan_decisions(session, co_await read_fleet_holds(session, *workers), type, options.holds);
    planned ? void(errands = std::move(*planned)) : session.error(planned.error().message);
    if (planned && errands.empty() && session.errors.empty()) session.tell(admin::Notice::step, "nothing is held");
  }
  const auto asked =
      static_cast<std::size_t>(std::ranges::count_if(errands, [](const Errand& each) { return !each.holds.empty(); }));
  if (!options.json()) print_decisions(errands, type);
  if (asked > 0) {
    const auto stopped = unless_agreed(
        session, options,
        fmt::format("{} these on {}?", type == "disown" ? "Disown" : "Carry out", counted(asked, "worker")));
    status = stopped.value_or(fine);
    if (!stopped) co_await run_errands(session, *order, errands);
  }
  tell_outcome(session, errands, type);
  co_return std::max(status,
                     conclude(session, options, {{"workers", options.json() ? errands_json(errands) : Json()}}));
}

Task<int> steer_fleet(admin::FleetSession& session, const Options& options, std::string type) {
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  const auto order = order_of(options, type);
  if (!order) co_return complain(misuse, order.error().message);
  const auto workers = co_await session.choose_workers(*choice, admin::FleetSession::Reading::reports_and_records);
  if (workers && workers->empty()) session.error("the fleet has no workers yet");
  std::vector<Errand> errands;
  for (const std::string& worker : workers.value_or(std::vector<std::string>())) errands.push_back({worker});
  int status = fine;
  if (!errands.empty()) {
    const std::string what = type == "pause" ? "Pause " + counted(errands.size(), "worker") + " for " + options.duration
                                             : "Resume " + counted(errands.size(), "worker");
    session.tell(admin::Notice::step, what + ": " + some_of(*workers));
    const auto stopped = unless_agreed(session, options, what + "?");
    status = stopped.value_or(fine);
    if (!stopped) co_await run_errands(session, *order, errands);
  }
  if (const auto done = std::ranges::count(errands, Errand::State::executed, &Errand::state); done > 0)
    session.tell(admin::Notice::step, fmt::format("{} of {} {}d", done, counted(errands.size(), "worker"), type));
  co_return std::max(status, conclude(session, options, {{"workers", errands_json(errands)}}));
}

}  // namespace

Task<int> fleet_holds(admin::FleetSession& session, const Options& options) {
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  const auto workers = co_await session.choose_workers(*choice, admin::FleetSession::Reading::reports);
  admin::FleetHolds holds;
  if (workers) holds = co_await read_fleet_holds(session, *workers);
  if (options.json()) {
    print_holds_json(session, holds);
  } else if (!holds.empty()) {
    print_fleet_holds(holds);
  } else if (session.errors.empty()) {
    print_line("nothing is held");
  }
  co_return fine;
}

Task<int> fleet_approve(admin::FleetSession& session, const Options& options) {
  return decide_for_fleet(session, options, "approve");
}
Task<int> fleet_disown(admin::FleetSession& session, const Options& options) {
  return decide_for_fleet(session, options, "disown");
}
Task<int> fleet_pause(admin::FleetSession& session, const Options& options) {
  return steer_fleet(session, options, "pause");
}
Task<int> fleet_resume(admin::FleetSession& session, const Options& options) {
  return steer_fleet(session, options, "resume");
}

}  // namespace hubtether::cli
