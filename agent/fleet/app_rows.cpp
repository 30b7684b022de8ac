#include "hubtether/fleet/app_rows.h"

#include <algorithm>

namespace hubtether::fleet {

Revision AppRow::latest() const {
  if (!history.empty()) return history.latest()->revision;
  Revision highest = 0;
  for (const Worker& worker : workers) {
    if (worker.status != nullptr) highest = std::max(highest, worker.status->revision);
  }
  return highest;
}

std::vector<AppRow> app_rows(const std::vector<std::string>& workers, const Roster& roster, Histories histories,
                             const FleetFile& file) {
  const election::Settings settings = file.common().election_settings();
  const std::vector<BundleRule> rules = BundleRule::all_in(file);
  std::map<Histories::key_type, std::vector<AppRow::Worker>> workers_of;
  for (const std::string& name : workers) {
    const auto& [stored_name, member] = *roster.members().find(name);
    const bool is_silent = !member.why_silent().empty();
    static const std::vector<AppStatus> none;
    for (const AppStatus& status : member.latest&& member.latest->report.apps ? *member.latest->report.apps : none) {
      if (status.state != AppStatus::deleted)
        workers_of[{status.name, status.rule}].push_back({&stored_name, &status, is_silent});
    }
    for (const auto& [id, history] : histories) {
      std::vector<AppRow::Worker>& listed = workers_of[id];
      if (!listed.empty() && listed.back().name == &stored_name) continue;
      const BundleRule& rule = *std::ranges::find(rules, id.second, &BundleRule::name);
      const StoredBundle* standing = history.standing_for(Recipient::of(name, roster, rule, settings));
      const bool needs_no_labels = standing != nullptr && (standing->workers.empty() || standing->names_workers());
      if (needs_no_labels && standing->revision > 0 && standing->removal == Removal::none)
        listed.push_back({&stored_name, nullptr, is_silent});
    }
  }
  for (const auto& [id, history] : histories) workers_of.try_emplace(id);

  std::vector<AppRow> rows;
  for (auto& [id, listed] : workers_of) {
    History& history = histories[id];
    const bool is_removed = !history.empty() && history.latest()->removal != Removal::none;
    const auto rule = std::ranges::find(rules, id.second, &BundleRule::name);
    if (!listed.empty() || !is_removed)
      rows.push_back(
          {id.first, id.second, std::move(history), std::move(listed), rule == rules.end() || rule->is_shared()});
  }
  return rows;
}

}  // namespace hubtether::fleet
