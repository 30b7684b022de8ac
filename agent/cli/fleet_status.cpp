// `fleet status`: a row for each worker, or one worker in full, from its newest report on any hub.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/admin/fleet_update.h"
#include "hubtether/fleet/verdicts.h"
#include "output.h"

namespace hubtether::cli {
namespace {

struct WorkerRow {
  const std::string* name;
  const fleet::Member* member;
  bool silent;
  std::vector<std::string> problems, notes, followable;
};

WorkerRow row_of(const std::string& name, const admin::FleetSession& session, const admin::UpdateProgress& progress) {
  const fleet::Member& member = session.roster.member(name);
  WorkerRow row{&name,
                &member,
                !member.why_silent().empty(),
                problems_of(member, session.file),
                notes_on(member),
                followable_by(member, session.file)};
  for (const fleet::CaRotation& rotation : progress.rotations) {
    if (std::ranges::binary_search(rotation.lacking, name)) row.problems.push_back("it lacks a CA of " + rotation.hub);
  }
  if (member.updates()) {
    if (const auto changes = changes_for(member.latest->report, progress.target); !changes.empty())
      row.notes.push_back("it is behind the fleet file (" + join(changes, ", ") + ")");
  }
  if (progress.rotating.contains(session.file.enrollment_of(name)) || has_missed_a_rotation(member))
    row.notes.emplace_back("its older tokens may still work; run `hubtether fleet update`");
  return row;
}

Json rotations_json(const std::vector<fleet::CaRotation>& rotations) {
  Json json = Json::array();
  for (const fleet::CaRotation& each : rotations)
    json.push_back(
        {{"hub", each.hub}, {"ca", each.newest.id}, {"step", to_string(each.step())}, {"advice", each.advice()}});
  return json;
}

Json row_json(const WorkerRow& row) {
  const auto& latest = row.member->latest;
  Json json = hub::to_json(latest ? latest->report : hub::WorkerReport());
  json.update({{"name", *row.name},
               {"silent", row.silent},
               {"reportedAt", latest ? Json(format_time(latest->stored)) : Json()},
               {"serial", row.member->updates() ? Json(row.member->updates()->serial) : Json()},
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
  if (!row.member->latest)
    return {*row.name, {"Silent", Tone::bad}, "-", "-", "-", "-", "-", "-", "-", "-", "-", "-", remark};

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
          count_cell(report.unhealthy, Tone::warning),
          report.credential_expires ? roughly(*report.credential_expires - now) : "-",
          report.version,
          report.updates ? std::to_string(report.updates->serial) : "-",
          roughly(now - row.member->latest->stored),
          remark};
}

void print_rows(const std::vector<WorkerRow>& rows, const admin::FleetSession& session) {
  const WallTime now = session.now();
  Table table{{"WORKER", "PHASE", "ACTIVE", "READY FOR", "OBJECTS", "FAILED", "HELD", "UNHEALTHY", "EXPIRES", "VERSION",
               "SERIAL", "SEEN", "NOTES"}};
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

void print_reported_hubs(const WorkerRow& row, const hub::WorkerReport& report) {
  Table table{{"HUB", "VERDICT", "READY", "WOULD CHANGE", "OLDER", "LACKS", "DETAIL"}};
  for (const hub::WorkerReport::Hub& hub : report.hubs) {
    using Forecast = hub::WorkerReport::Forecast;
    const auto foreseen = [&](auto count, Tone if_any) {
      return hub.forecast ? count_cell(*hub.forecast.*count, if_any) : Cell("-");
    };
    const bool is_ready = std::ranges::count(row.followable, hub.settings.name) > 0;
    table.push_back({hub.settings.name, hub.verdict, is_ready ? Cell("yes", Tone::good) : Cell("no", Tone::bad),
                     foreseen(&Forecast::changes, Tone::plain), foreseen(&Forecast::rollbacks, Tone::warning),
                     foreseen(&Forecast::lacks, Tone::warning), hub.detail});
  }
  print_section(table);
}

void print_reasons(const std::vector<hub::WorkerReport::Reason>& reasons) {
  Table table{{"RULE", "OBJECT", "STATE", "WHY"}};
  for (const auto& [rule, object, state, message] : reasons)
    table.push_back({rule, object.empty() ? "(all)" : object, state, message});
  print_section(table);
}

void print_worker(const WorkerRow& row, WallTime now) {
  const auto& latest = row.member->latest;
  Table summary{{"Worker:", *row.name},
                {"Phase:", row.silent ? Cell{"Silent", Tone::bad}
                                      : Cell{latest->report.phase, tone_of_phase(latest->report.phase)}}};
  if (latest) {
    const hub::WorkerReport& report = latest->report;
    summary.push_back({"Active:", report.active.empty() ? "none" : report.active});
    summary.push_back({"Reason:", report.reason});
    summary.push_back({"Objects:", fmt::format("{}: {} pending, {} failed, {} held, {} unhealthy", report.objects,
                                               report.pending, report.failed, report.held, report.unhealthy)});
    if (const auto& expiry = report.credential_expires)
      summary.push_back({"Expires:", fmt::format("{}, in {}", format_time(*expiry), roughly(*expiry - now))});
    summary.push_back({"Version:", report.version});
    if (report.updates) summary.push_back({"Config:", report.updates->origin() + "; key " + report.updates->key_id});
    summary.push_back(
        {"Reported:", fmt::format("{}, {} ago", format_time(latest->stored), roughly(now - latest->stored))});
  }
  for (const std::string& problem : row.problems) summary.push_back({"Problem:", {problem, Tone::bad}});
  for (const std::string& note : row.notes) summary.push_back({"Note:", {note, Tone::warning}});
  print_table(summary);
  if (!latest) return;
  print_reported_hubs(row, latest->report);
  if (latest->report.reasons) print_reasons(*latest->report.reasons);
}

}  // namespace

Task<int> fleet_status(admin::FleetSession& session, const Options& options) {
  auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  if (!options.worker.empty()) choice->names = {options.worker};
  const auto chosen = co_await session.choose_workers(*choice, admin::FleetSession::Reading::reports);
  const std::vector<std::string> names = chosen.value_or(std::vector<std::string>());
  admin::UpdateProgress progress;
  if (chosen) progress = co_await read_update_progress(session);
  std::vector<WorkerRow> rows;
  bool ok = session.errors.empty();
  for (const std::string& name : names) {
    rows.push_back(row_of(name, session, progress));
    ok = ok && rows.back().problems.empty();
  }
  if (chosen && rows.empty()) session.warn("the fleet has no workers yet; see `hubtether fleet enroll --help`");
  if (options.json()) {
    // One row at a time: the tree of a large fleet would take more memory than all the rest.
    const Json rest = {{"ok", ok},
                       {"warnings", session.warnings},
                       {"errors", session.errors},
                       {"caRotations", rotations_json(progress.rotations)}};
    print_json_with_list(rest, "workers", rows.size(), [&](std::size_t index) { return row_json(rows[index]); });
  } else if (!rows.empty()) {
    options.worker.empty() ? print_rows(rows, session) : print_worker(rows.front(), session.now());
    for (const fleet::CaRotation& rotation : progress.rotations) print_line(rotation.advice());
  }
  co_return ok ? fine : finding;
}

}  // namespace hubtether::cli
