// `fleet status`: a row for each worker, from its newest report on any hub.
#include <fmt/core.h>

#include "commands.h"
#include "output.h"

namespace hubtether::cli {
namespace {

struct WorkerRow {
  const std::string* name;
  const fleet::Member* member;
  bool silent;
  std::vector<std::string> problems, notes, followable;
};

Json row_json(const WorkerRow& row) {
  const auto& latest = row.member->latest;
  Json json = hub::to_json(latest ? latest->report : hub::WorkerReport());
  json.update({{"name", *row.name},
               {"silent", row.silent},
               {"reportedAt", latest ? Json(format_time(latest->stored)) : Json()},
               {"canFollow", row.followable},
               {"problems", row.problems},
               {"notes", row.notes}});
  return json;
}

// In its largest unit, as kubectl shows an age.
std::string roughly(Duration duration) {
  if (duration >= 48h) return fmt::format("{}d", duration / 24h);
  if (duration >= 2h) return fmt::format("{}h", duration / 1h);
  return duration >= 2min ? fmt::format("{}m", duration / 1min)
                          : fmt::format("{}s", std::max(duration, Duration()) / 1s);
}

std::vector<Cell> row_cells(const WorkerRow& row, WallTime now) {
  std::vector<std::string> remarks = row.problems;
  remarks.insert(remarks.end(), row.notes.begin(), row.notes.end());
  const Cell remark{join(remarks, "; "), row.problems.empty() ? Tone::warning : Tone::bad};
  if (!row.member->latest) return {*row.name, {"Silent", Tone::bad}, "-", "-", "-", "-", "-", "-", "-", "-", remark};

  const hub::WorkerReport& report = row.member->latest->report;
  std::vector<std::string> standbys = row.followable;
  std::erase(standbys, report.active);
  return {*row.name,
          row.silent ? Cell{"Silent", Tone::bad} : Cell{report.phase, tone_of_phase(report.phase)},
          report.active.empty() ? "-" : report.active,
          standbys.empty() ? "-" : join(standbys, ","),
          std::to_string(report.objects),
          count_cell(report.failed, Tone::bad),
          count_cell(report.held, Tone::warning),
          report.credential_expires ? roughly(*report.credential_expires - now) : "-",
          report.version,
          roughly(now - row.member->latest->stored),
          remark};
}

void print_rows(const std::vector<WorkerRow>& rows, const admin::FleetSession& session) {
  const WallTime now = session.now();
  Table table{
      {"WORKER", "PHASE", "ACTIVE", "READY FOR", "OBJECTS", "FAILED", "HELD", "EXPIRES", "VERSION", "SEEN", "NOTES"}};
  std::map<std::string, std::size_t> by_hub;
  std::size_t troubled = 0;
  for (const WorkerRow& row : rows) {
    table.push_back(row_cells(row, now));
    troubled += row.problems.empty() ? 0 : 1;
    if (!row.silent && session.config.find_hub(row.member->latest->report.active))
      ++by_hub[row.member->latest->report.active];
  }
  print_table(table);
  std::string summary = counted(rows.size(), "worker");
  for (const auto& [hub, count] : by_hub) summary += fmt::format(", {} on {}", count, hub);
  print_line();
  print_line(summary + (troubled > 0 ? fmt::format("; {} with a problem", troubled) : ""));
}

}  // namespace

Task<int> fleet_status(admin::FleetSession& session, const Options& options) {
  const bool was_read = co_await session.read_hubs(admin::FleetSession::Reading::reports);
  std::vector<WorkerRow> rows;
  bool ok = was_read && session.errors.empty();
  for (const auto& [name, member] : session.roster.members()) {
    rows.push_back({&name, &member, !member.why_silent().empty(), problems_of(member, session.file), notes_on(member),
                    followable_by(member, session.file)});
    ok = ok && rows.back().problems.empty();
  }
  if (was_read && rows.empty()) session.warn("the fleet has no workers yet; see `hubtether fleet enroll --help`");
  if (options.json()) {
    // One row at a time: the tree of a large fleet would take more memory than all the rest.
    const Json rest = {{"ok", ok}, {"warnings", session.warnings}, {"errors", session.errors}};
    print_json_with_list(rest, "workers", rows.size(), [&](std::size_t index) { return row_json(rows[index]); });
  } else if (!rows.empty()) {
    print_rows(rows, session);
  }
  co_return ok ? fine : finding;
}

}  // namespace hubtether::cli
