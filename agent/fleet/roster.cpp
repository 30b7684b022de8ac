#include "hubtether/fleet/roster.h"

#include <fmt/core.h>

#include "hubtether/core/marks.h"
#include "hubtether/core/object.h"

namespace hubtether::fleet {
namespace {

// Hive has a cluster on one hub at a time.
bool is_elsewhere_by_design(const hub::WorkerReport& report, const FleetFile& file, const std::string& name) {
  const hub::WorkerReport::Hub* hub = report.find_hub(name);
  const auto verdict = hub != nullptr ? election::parse_verdict(hub->verdict) : std::nullopt;
  return file.hub_kind() == HubKind::hive &&
         (verdict == election::HubVerdict::NoRecord || verdict == election::HubVerdict::Relocated);
}

election::Hub settings_of(const config::Hub& hub) { return {hub.name, hub.access.route.endpoint.str(), hub.identity}; }

}  // namespace

std::string Member::why_silent() const {
  if (!latest) return defect.empty() ? "it has not reported yet; start its agent" : defect;
  if (latest->report.stopped) return "its agent was stopped at " + format_time(latest->stored);
  return is_current ? "" : "it has been silent since " + format_time(latest->stored);
}

std::string Member::why_cannot_follow(const election::Hub& hub) const {
  const hub::WorkerReport& report = latest->report;
  const std::string cannot = "it cannot follow " + hub.name + ": ";
  const hub::WorkerReport::Hub* seen = report.find_hub(hub.name);
  if (seen == nullptr) return cannot + "its config lacks that hub; enroll it again";
  const auto verdict = election::parse_verdict(seen->verdict);
  if (!verdict || !election::can_be_followed(*verdict)) return cannot + seen->verdict + ": " + seen->detail;
  if (!election::named_by({.hubs = {seen->settings}}, election::claim_of(hub, {})))
    return cannot + "its config gives that hub another endpoint or identity; enroll it again";
  if (!seen->sources_readable) return cannot + seen->detail;
  if (!report.pin.empty() && report.pin != hub.name) return cannot + "it is pinned to " + report.pin;
  return "";
}

bool Member::follows(const std::string& hub) const {
  return latest && latest->report.active == hub && why_silent().empty();
}

std::vector<std::string> problems_of(const Member& member, const FleetFile& file) {
  if (std::string silent = member.why_silent(); !silent.empty()) return {std::move(silent)};
  const hub::WorkerReport& report = member.latest->report;
  std::vector<std::string> problems;
  if (report.phase != to_string(election::Phase::Following))
    problems.push_back(report.reason.empty() ? report.phase : report.reason);
  for (const config::Hub& hub : file.common().hubs) {
    if (is_elsewhere_by_design(report, file, hub.name)) continue;
    if (std::string why = member.why_cannot_follow(settings_of(hub)); !why.empty()) {
      problems.push_back(std::move(why));
    } else if (const std::string& error = report.find_hub(hub.name)->report_error; !error.empty()) {
      problems.push_back("it would be silent if only " + hub.name + " were left: " + error);
    }
  }
  return problems;
}

std::vector<std::string> notes_on(const Member& member) {
  std::vector<std::string> notes;
  if (!member.latest) return notes;
  const hub::WorkerReport& report = member.latest->report;
  if (report.split_brain)
    notes.push_back("several hubs name themselves; run `hubtether fleet promote " + report.active + "`");
  if (!report.renewal_error.empty()) notes.push_back(report.renewal_error);
  return notes;
}

std::vector<std::string> followable_by(const Member& member, const FleetFile& file) {
  std::vector<std::string> hubs;
  for (const config::Hub& hub : file.common().hubs) {
    if (member.why_silent().empty() && member.why_cannot_follow(settings_of(hub)).empty()) hubs.push_back(hub.name);
  }
  return hubs;
}

std::string obstacle_to(const Member& member, const FleetFile& file, std::size_t hub) {
  const config::Hub& target = file.common().hubs[hub];
  if (!member.has_record_on(hub)) {
    return fmt::format(
        "{} has no record of it; {}", target.name,
        file.hub_kind() == HubKind::hive ? "Hive moves a cluster with a ClusterRelocate" : "enroll it again");
  }
  const std::string silent = member.why_silent();
  return silent.empty() ? member.why_cannot_follow(settings_of(target)) : silent;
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
  const std::string& worker = name_of(record);
  if (is_terminating(record) || (!namespace_of(record).empty() && namespace_of(record) != file_.namespace_for(worker)))
    return;
  const Json& labels = at(record, "metadata", "labels");
  const bool enrolled = text_at(labels, marks::enrolled_label) == file_.enrollment_of(worker);
  Member& member = members_[worker];
  member.records[hub] = {election::read_record(record), enrolled, labels.contains(marks::kubeslice_mirror_label)};
  member.in_fleet |= enrolled;
}

const Member& Roster::member(const std::string& worker) const {
  static const Member unknown;
  const auto found = members_.find(worker);
  return found == members_.end() ? unknown : found->second;
}

}  // namespace hubtether::fleet
