#include "hubtether/fleet/roster.h"

#include "hubtether/core/marks.h"
#include "hubtether/core/object.h"

namespace hubtether::fleet {
namespace {

bool is_record_of_fleet(const Json& record, const FleetFile& file) {
  const std::string& ns = namespace_of(record);
  return !is_terminating(record) && (ns.empty() || ns == file.namespace_for(name_of(record)));
}

}  // namespace

rules::Profile StoredRecord::profile(const std::string& worker) const {
  const auto lookup_in = [](const Labels& map) {
    return [&map](const std::string& key) { return map.contains(key) ? std::optional(map.at(key)) : std::nullopt; };
  };
  return {worker, lookup_in(labels), lookup_in(values)};
}

std::string Member::why_silent() const {
  if (!latest) return defect.empty() ? "it has not reported yet; start its agent" : defect;
  if (latest->report.stopped) return "its agent was stopped at " + format_time(latest->stored);
  return is_current ? "" : "it has been silent since " + format_time(latest->stored);
}

bool Member::follows(const std::string& hub) const {
  return latest && latest->report.active == hub && why_silent().empty();
}

std::string Roster::take_lease(const Json& lease, WallTime now) {
  if (!name_of(lease).starts_with(marks::report_prefix) || is_terminating(lease)) return "";
  std::string worker = name_of(lease).substr(marks::report_prefix.size());
  if (namespace_of(lease) != file_.namespace_for(worker)) return "";
  Member& member = members_[worker];
  member.in_fleet = true;
  if (!hub::has_report(lease)) return worker;
  auto received = hub::read_report(lease);
  if (!received) {
    member.defect = received.error().message;
    return worker;
  }
  // A worker whose clock was set back must not be judged by what it left on a hub that it no longer reaches.
  const bool is_current = now - received->stored <= hub::report_lifetime;
  if (!member.latest || std::pair(is_current, received->sent) >= std::pair(member.is_current, member.latest->sent)) {
    member.latest = std::move(*received);
    member.is_current = is_current;
  }
  return worker;
}

void Roster::take_record(std::size_t hub, const Json& record) {
  if (!is_record_of_fleet(record, file_)) return;
  const std::string& worker = name_of(record);
  const Json& labels = at(record, "metadata", "labels");
  const bool enrolled = text_at(labels, marks::enrolled_label) == file_.enrollment_of(worker);
  Member& member = members_[worker];
  StoredRecord& stored =
      member.records[hub] = {election::read_record(record), enrolled, labels.contains(marks::kubeslice_mirror_label)};
  for (const auto& [key, value] : hubtether::members(labels)) stored.labels[key] = text(value);
  for (const auto& [key, value] : hubtether::members(at(record, "metadata", "annotations"))) {
    if (key.starts_with(marks::value_prefix)) stored.values[key.substr(marks::value_prefix.size())] = text(value);
  }
  member.in_fleet |= enrolled;
}

void Roster::drop_record(std::size_t hub, const std::string& worker) {
  const auto member = members_.find(worker);
  if (member == members_.end()) return;
  member->second.records.erase(hub);
  if (member->second.records.empty() && !member->second.in_fleet) members_.erase(member);
}

void Roster::select_record(std::size_t hub, const Json& record) {
  const auto member = members_.find(name_of(record));
  if (member != members_.end() && member->second.records.contains(hub) && is_record_of_fleet(record, file_))
    member->second.records.at(hub).selected = true;
}

void Roster::age_reports(WallTime now) {
  for (auto& [name, member] : members_)
    member.is_current = member.is_current && now - member.latest->stored <= hub::report_lifetime;
}

const Member& Roster::member(const std::string& worker) const {
  static const Member unknown;
  const auto found = members_.find(worker);
  return found == members_.end() ? unknown : found->second;
}

}  // namespace hubtether::fleet
