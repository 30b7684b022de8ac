// `fleet set`.
#include "commands.h"
#include "hubtether/admin/fleet.h"
#include "output.h"

namespace hubtether::cli {
namespace {

using fleet::WorkerUpdate;

bool has_changes(const WorkerUpdate& update) {
  return std::ranges::any_of(update.records, [](const auto& record) { return !record.changes.empty(); });
}

std::string attribute_cell(const std::optional<std::string>& text) {
  return !text ? "<none>" : text->empty() ? "\"\"" : shorten(*text, 40);
}

// Hubs that had the same share a row.
void print_updates(const std::vector<WorkerUpdate>& updates, const config::Config& config) {
  Table table{{"WORKER", "KIND", "KEY", "OLD", "NEW", "HUBS"}};
  for (const auto& [worker, records] : updates) {
    std::map<fleet::AttributeChange, std::vector<std::string>> hubs;
    for (const fleet::RecordUpdate& record : records) {
      for (const fleet::AttributeChange& change : record.changes) hubs[change].push_back(config.hubs[record.hub].name);
    }
    for (auto& [change, names] : hubs) {
      std::ranges::sort(names);
      table.push_back({worker, change.attribute.kind_name(), change.attribute.key, attribute_cell(change.from),
                       attribute_cell(change.to), join(names, ",")});
    }
  }
  print_table(table);
}

Json updates_json(const std::vector<WorkerUpdate>& updates, const config::Config& config) {
  Json workers = Json::array();
  for (const auto& [worker, records] : updates) {
    Json changes = Json::array();
    for (const fleet::RecordUpdate& record : records) {
      for (const auto& [attribute, from, to] : record.changes) {
        changes.push_back({{"hub", config.hubs[record.hub].name},
                           {"kind", attribute.kind_name()},
                           {"key", attribute.key},
                           {"old", from ? Json(*from) : Json()},
                           {"new", to ? Json(*to) : Json()},
                           {"written", record.is_done}});
      }
    }
    workers.push_back({{"name", worker}, {"changes", std::move(changes)}});
  }
  return workers;
}

// Once their labels have changed, the same selector may choose other workers.
std::string how_to_repeat(const Options& options, const std::vector<WorkerUpdate>& updates) {
  if (!options.selector || options.labels.empty()) return "run this command again";
  std::vector<std::string> names(updates.size());
  std::ranges::transform(updates, names.begin(), &WorkerUpdate::worker);
  return "run this command again with --workers " + join(names, ",") + " in place of --selector";
}

Task<int> confirm_and_set(admin::FleetSession& session, const Options& options, std::vector<WorkerUpdate>& updates) {
  const auto changing = static_cast<std::size_t>(std::ranges::count_if(updates, has_changes));
  if (changing > 0 && !options.json()) print_updates(updates, session.config);
  if (changing > 0 && (options.selector || options.dry_run)) {
    if (const auto status = unless_agreed(session, options, "Change " + counted(changing, "worker") + "?"))
      co_return *status;
  }
  const std::string again = how_to_repeat(options, updates);
  for (std::size_t hub = 0; hub < session.hubs.size(); ++hub) {
    if (!session.is_up(hub)) session.warn(session.hubs[hub].name() + " is left as it is; when it is back, " + again);
  }
  if (co_await write_updates(session, updates, again)) {
    session.tell(admin::Notice::step,
                 changing > 0 ? "changed " + counted(changing, "worker") : std::string("there is nothing to change"));
  }
  co_return fine;
}

}  // namespace

Task<int> fleet_set(admin::FleetSession& session, const Options& options) {
  const auto choice = choice_of(options);
  if (!choice) co_return complain(misuse, choice.error().message);
  if (choice->names.empty() && choice->selector.empty())
    co_return complain(misuse, "name the workers, or give --workers or --selector");
  const auto edits = fleet::parse_edits(options.labels, options.values);
  if (!edits) co_return complain(misuse, edits.error().message);
  if (edits->empty()) co_return complain(misuse, "there is nothing to set; give --label K=V or --value K=V");
  std::vector<WorkerUpdate> updates = co_await plan_updates(session, *choice, *edits);
  int status = finding;
  if (!updates.empty()) status = co_await confirm_and_set(session, options, updates);
  co_return std::max(status, conclude(session, options, {{"workers", updates_json(updates, session.config)}}));
}

}  // namespace hubtether::cli
