#include "moves.h"

#include <fmt/core.h>

#include "../output.h"

namespace hubtether::cli {
namespace {

using ReportedForecast = hub::WorkerReport::Forecast;

Cell notes_of(const Move& move) {
  return move.obstacle.empty() ? Cell(move.remark, Tone::warning) : Cell(move.obstacle, Tone::bad);
}

}  // namespace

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

Json to_json(const std::vector<Move>& moves) {
  Json workers = Json::array();
  for (const Move& move : moves) {
    const auto foreseen = [&](auto count) { return move.forecast ? Json(*move.forecast.*count) : Json(); };
    workers.push_back({{"name", move.worker},
                       {"from", move.from.empty() ? Json() : Json(move.from)},
                       {"wouldChange", foreseen(&ReportedForecast::changes)},
                       {"wouldRollBack", foreseen(&ReportedForecast::rollbacks)},
                       {"wouldPrune", foreseen(&ReportedForecast::prunes)},
                       {"problem", move.obstacle.empty() ? Json() : Json(move.obstacle)},
                       {"followed", move.followed_after.has_value()},
                       {"seconds", move.followed_after ? Json(to_seconds(*move.followed_after)) : Json()}});
  }
  return workers;
}

}  // namespace hubtether::cli
