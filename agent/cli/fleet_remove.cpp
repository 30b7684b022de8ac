// `fleet remove`.
#include "commands.h"
#include "hubtether/admin/fleet.h"
#include "output.h"

namespace hubtether::cli {
namespace {

std::string outcome_of(const admin::Removed& removed, const std::string& worker, bool found_any) {
  if (!removed.left.empty()) return worker + " may still have " + join(removed.left, ", and ");
  if (!found_any) return "found nothing that was enrolled for " + worker;
  return worker +
         " is removed; stop its agent. Its synced objects, its sources on the hubs, all namespaces, and a record that "
         "enroll did not make stay";
}

}  // namespace

Task<int> fleet_remove(admin::FleetSession& session, const Options& options) {
  const auto config = session.file.config_for(options.worker);
  if (!config) co_return complain(misuse, config.error().message);
  const auto timeout = parse_duration(options.timeout);
  if (!timeout) co_return complain(misuse, "--timeout: expected a duration such as 30s or 5m");
  Json plan = Json::array();
  std::optional<int> declined;
  const auto agree = [&](const std::vector<admin::Remnant>& remnants) {
    Table table{{"CLUSTER", "WOULD DELETE", "NOTES"}};
    for (const auto& [cluster, object, remark] : remnants) {
      table.push_back({cluster, object, {remark, Tone::warning}});
      plan.push_back({{"cluster", cluster}, {"object", object}});
    }
    if (!options.json()) print_table(table);
    declined = unless_agreed(session, options, "Take " + options.worker + " out of the fleet?");
    return !declined;
  };
  const admin::Removed removed = co_await remove_worker(session, *config, *timeout, agree);
  for (const auto& [cluster, count] : removed.deleted) {
    if (count > 0) session.tell(admin::Notice::step, cluster + ": deleted " + counted(count, "object"));
  }
  if (!declined && session.errors.empty())
    session.tell(admin::Notice::step, outcome_of(removed, options.worker, !plan.empty()));
  const Json result = {
      {"worker", options.worker}, {"plan", plan}, {"deleted", removed.deleted}, {"left", removed.left}};
  co_return std::max(declined.value_or(fine), conclude(session, options, result));
}

}  // namespace hubtether::cli
