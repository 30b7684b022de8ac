// `fleet promote`.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/admin/fleet.h"
#include "output.h"

namespace hubtether::cli {
namespace {

using fleet::Move;
using ReportedForecast = hub::WorkerReport::Forecast;

const std::string& problem_of(const Move& move) { return move.obstacle.empty() ? move.lag : move.obstacle; }

Cell notes_of(const Move& move) {
  return problem_of(move).empty() ? Cell(move.remark, Tone::warning) : Cell(problem_of(move), Tone::bad);
}

void print_preflight(const std::vector<Move>& moves) {
  Table table{{"WORKER", "FOLLOWS", "WOULD CHANGE", "ROLLBACKS HELD", "PRUNES HELD", "NOTES"}};
  for (const Move& move : moves) {
    const auto foreseen = [&](auto count, Tone if_any) {
      return move.forecast ? count_cell(*move.forecast.*count, if_any) : Cell("?");
    };
    table.push_back({move.worker, move.from.empty() ? "-" : move.from,
                     foreseen(&ReportedForecast::changes, Tone::plain),
                     foreseen(&ReportedForecast::rollbacks, Tone::warning),
                     foreseen(&ReportedForecast::prunes, Tone::warning), notes_of(move)});
  }
  print_table(table);
}

void print_outcome(const std::vector<Move>& moves, const std::string& hub) {
  Table table{{"WORKER", "FOLLOWED", "HELD", "NOTES"}};
  std::size_t followed = 0;
  Duration slowest{};
  for (const Move& move : moves) {
    if (!move.followed_after) {
      table.push_back({move.worker, {"no", Tone::bad}, "-", notes_of(move)});
      continue;
    }
    ++followed;
    slowest = std::max(slowest, *move.followed_after);
    const std::string when =
        move.was_there ? "before" : fmt::format("after {:.1f} s", to_seconds(*move.followed_after));
    table.push_back({move.worker, {when, Tone::good}, count_cell(move.held, Tone::warning), notes_of(move)});
  }
  print_line();
  print_table(table);
  print_line();
  print_line(fmt::format("{} of {} followed {}{}", followed, counted(moves.size(), "worker"), hub,
                         followed > 0 ? fmt::format(", within {:.1f} s", to_seconds(slowest)) : ""));
}

Json moves_json(const std::vector<Move>& moves) {
  Json workers = Json::array();
  for (const Move& move : moves) {
    const auto foreseen = [&](auto count) { return move.forecast ? Json(*move.forecast.*count) : Json(); };
    workers.push_back({{"name", move.worker},
                       {"from", move.from.empty() ? Json() : Json(move.from)},
                       {"wouldChange", foreseen(&ReportedForecast::changes)},
                       {"wouldRollBack", foreseen(&ReportedForecast::rollbacks)},
                       {"wouldPrune", foreseen(&ReportedForecast::prunes)},
                       {"problem", problem_of(move).empty() ? Json() : Json(problem_of(move))},
                       {"followed", move.followed_after.has_value()},
                       {"seconds", move.followed_after ? Json(to_seconds(*move.followed_after)) : Json()}});
  }
  return workers;
}

Task<int> confirm_and_promote(admin::FleetSession& session, const Options& options, std::size_t hub,
                              std::vector<Move>& moves, Duration timeout) {
  if (!options.json()) print_preflight(moves);
  if (!passes_preflight(session, hub, moves, options.force)) co_return finding;
  const std::string question = fmt::format("Promote {} for {}?", options.hub, counted(moves.size(), "worker"));
  if (const auto status = unless_agreed(session, options, question)) co_return *status;
  co_await promote_fleet(session, hub, moves, timeout);
  if (!options.json()) print_outcome(moves, options.hub);
  co_return fine;
}

}  // namespace

Task<int> fleet_promote(admin::FleetSession& session, const Options& options) {
  const auto hub = session.config.find_hub(options.hub);
  if (!hub) co_return complain(misuse, hub.error().message);
  const auto timeout = parse_duration(options.timeout);
  if (!timeout) co_return complain(misuse, "--timeout: expected a duration such as 30s or 5m");
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  std::vector<Move> moves = co_await plan_promotion(session, *hub, *choice);
  int status = finding;
  if (!moves.empty()) status = co_await confirm_and_promote(session, options, *hub, moves, *timeout);
  const Json result = {{"hub", options.hub},
                       {"promoted", std::ranges::any_of(moves, &Move::claimed)},
                       {"workers", options.json() ? moves_json(moves) : Json()}};
  co_return std::max(status, conclude(session, options, result));
}

}  // namespace hubtether::cli
