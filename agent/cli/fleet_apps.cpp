// `fleet apps`: a row for each application, or one application's revisions and workers.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/admin/app_store.h"
#include "output.h"

namespace hubtether::cli {
namespace {

using fleet::AppRow, fleet::Revision;

AppStatus status_of(const AppRow::Worker& worker) {
  return worker.status != nullptr
             ? *worker.status
             : AppStatus{.state = AppStatus::pending, .message = "it has not reported this application"};
}

std::string revision_text(Revision revision) { return revision > 0 ? std::to_string(revision) : "-"; }
Revision revision_on(const AppRow::Worker& worker) { return worker.status != nullptr ? worker.status->revision : 0; }

auto last_revisions(const AppRow& row) {
  auto revisions = row.history.revisions();
  while (revisions.size() > fleet::revisions_kept) revisions.erase(std::prev(revisions.end()));
  return revisions;
}

Json revisions_json(const AppRow& row) {
  Json revisions = Json::array();
  for (const auto& [revision, bundle] : last_revisions(row)) {
    revisions.push_back({{"revision", revision},
                         {"created", bundle->created ? Json(format_time(*bundle->created)) : Json()},
                         {"selector", bundle->workers},
                         {"target", bundle->target},
                         {"workers", std::ranges::count(row.workers, revision, revision_on)},
                         {"rollbackTo", bundle->rollback_to ? Json(*bundle->rollback_to) : Json()},
                         {"deletes", bundle->removal != fleet::Removal::none}});
  }
  return revisions;
}

Json app_json(const AppRow& row, bool in_full) {
  Json workers = Json::array();
  for (const AppRow::Worker& worker : row.workers) {
    Json& json = workers.emplace_back(status_of(worker).to_json());
    json.erase("rule");
    json["name"] = *worker.name;
    json["silent"] = worker.is_silent;
  }
  Json json = {{"name", row.name}, {"rule", row.rule}, {"revision", row.latest() > 0 ? Json(row.latest()) : Json()}};
  json["workers"] = std::move(workers);
  if (in_full) json["revisions"] = revisions_json(row);
  return json;
}

void print_apps(const std::vector<AppRow>& rows) {
  Table table{{"APP", "RULE", "REVISION", "WORKERS", "UP TO DATE", "HEALTHY", "SILENT", "NOTES"}};
  for (const AppRow& row : rows) {
    std::size_t healthy = 0, silent = 0;
    std::string trouble;
    for (const AppRow::Worker& worker : row.workers) {
      const AppStatus status = status_of(worker);
      silent += worker.is_silent ? 1 : 0;
      healthy += !worker.is_silent && status.state == AppStatus::healthy ? 1 : 0;
      if (trouble.empty() && !worker.is_silent && !status.message.empty())
        trouble = fmt::format("{}: {}: {}", *worker.name, status.state, status.message);
    }
    table.push_back({row.name,
                     row.rule,
                     revision_text(row.latest()),
                     std::to_string(row.workers.size()),
                     std::to_string(std::ranges::count(row.workers, row.latest(), revision_on)),
                     std::to_string(healthy),
                     count_cell(silent, Tone::bad),
                     {trouble, Tone::warning}});
  }
  print_table(table);
}

std::string whom_it_selects(const AppRow& row, const fleet::StoredBundle& bundle) {
  if (row.is_shared) return bundle.workers.empty() ? "all" : shorten(bundle.workers, 60);
  return counted(std::ranges::count_if(row.history.by_namespace(),
                                       [&](const auto& each) {
                                         return std::ranges::count(each.second, bundle.revision,
                                                                   &fleet::StoredBundle::revision) > 0;
                                       }),
                 "worker");
}

void print_app(const AppRow& row) {
  print_apps({row});
  Table revisions{{"REVISION", "CREATED", "WORKERS", "SELECTS", "NOTES"}};
  for (const auto& [revision, bundle] : last_revisions(row)) {
    std::vector<std::string> notes;
    if (bundle->rollback_to) notes.push_back(fmt::format("the content of revision {}", *bundle->rollback_to));
    if (bundle->removal != fleet::Removal::none) notes.emplace_back("takes it away");
    if (bundle->workers != bundle->target && !bundle->workers.empty())
      notes.emplace_back("has not reached its last stage");
    revisions.push_back({revision_text(revision), bundle->created ? format_time(*bundle->created) : "-",
                         std::to_string(std::ranges::count(row.workers, revision, revision_on)),
                         whom_it_selects(row, *bundle), join(notes, "; ")});
  }
  print_section(revisions);
  Table workers{{"WORKER", "REVISION", "STATE", "NOTES"}};
  for (const AppRow::Worker& worker : row.workers) {
    const AppStatus status = status_of(worker);
    const bool differs = status.wanted > 0 && status.wanted != status.revision;
    const Tone tone = status.state == AppStatus::healthy ? Tone::good : Tone::warning;
    workers.push_back({*worker.name, revision_text(status.revision),
                       worker.is_silent ? Cell("silent", Tone::bad) : Cell(status.state, tone),
                       (differs ? fmt::format("its hub has revision {}; ", status.wanted) : "") + status.message});
  }
  print_section(workers);
}

}  // namespace

Task<int> fleet_apps(admin::FleetSession& session, const Options& options) {
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  const auto chosen = co_await session.choose_workers(*choice, admin::FleetSession::Reading::reports);
  fleet::Histories histories;
  if (chosen) histories = co_await read_histories(session, fleet::BundleRule::all_in(session.file), options.app);
  std::vector<AppRow> rows =
      app_rows(chosen.value_or(std::vector<std::string>()), session.roster, std::move(histories), session.file);
  const bool is_one = !options.app.empty();
  std::erase_if(rows, [&](const AppRow& row) { return is_one && row.name != options.app; });
  if (chosen && is_one && rows.empty()) session.error("there is no application " + shorten(options.app, 80));
  if (options.json()) {
    const Json rest = {{"ok", session.errors.empty()}, {"warnings", session.warnings}, {"errors", session.errors}};
    print_json_with_list(rest, "apps", rows.size(), [&](std::size_t index) { return app_json(rows[index], is_one); });
  } else if (is_one) {
    std::ranges::for_each(rows, print_app);
  } else if (chosen) {
    rows.empty() ? print_line("There are no applications; see `hubtether fleet apply --help`") : print_apps(rows);
  }
  co_return fine;
}

}  // namespace hubtether::cli
