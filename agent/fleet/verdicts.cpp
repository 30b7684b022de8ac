#include "hubtether/fleet/verdicts.h"

#include <fmt/core.h>

#include "hubtether/core/text.h"

namespace hubtether::fleet {
namespace {

using hub::WorkerReport;

// Hive has a cluster on one hub at a time.
bool is_elsewhere_by_design(const WorkerReport& report, const FleetFile& file, const std::string& name) {
  const WorkerReport::Hub* hub = report.find_hub(name);
  const auto verdict = hub != nullptr ? election::parse_verdict(hub->verdict) : std::nullopt;
  return file.hub_kind() == HubKind::hive &&
         (verdict == election::HubVerdict::NoRecord || verdict == election::HubVerdict::Relocated);
}

// Why a claim on that hub would not move the worker, or its rules would not work there.
std::string why_unusable(const WorkerReport& report, const config::Hub& hub) {
  const std::string cannot = "it cannot follow " + hub.name + ": ";
  const WorkerReport::Hub* seen = report.find_hub(hub.name);
  if (seen == nullptr) return cannot + "its config lacks that hub; run `hubtether fleet update`";
  const auto verdict = election::parse_verdict(seen->verdict);
  if (!verdict || !election::can_be_followed(*verdict)) return cannot + seen->verdict + ": " + seen->detail;
  const election::Claim claim = election::claim_of({hub.name, hub.access.route.endpoint.str(), hub.identity}, {});
  if (!election::named_by({.hubs = {seen->settings}}, claim))
    return cannot + "its config gives that hub another endpoint or identity; run `hubtether fleet update`";
  if (!seen->sources_readable) return cannot + seen->detail;
  if (!report.pin.empty() && report.pin != hub.name) return cannot + "it is pinned to " + report.pin;
  return "";
}

std::string why_cannot_follow(const WorkerReport& report, const config::Hub& hub) {
  const std::string unusable = why_unusable(report, hub);
  return unusable.empty() ? lag_of(report, hub.name) : unusable;
}

// "5 objects (ConfigMap a/x, ConfigMap a/y, ...)"
std::string objects_named(std::size_t count, const std::vector<std::string>& first) {
  if (first.empty()) return counted(count, "object");
  return fmt::format("{} ({}{})", counted(count, "object"), join(first, ", "), count > first.size() ? ", ..." : "");
}

const std::vector<WorkerReport::Reason>& reasons_of(const WorkerReport& report) {
  static const std::vector<WorkerReport::Reason> none;
  return report.reasons ? *report.reasons : none;
}

// The states that are a problem, and how many objects are in each.
std::array<std::pair<std::string_view, std::size_t>, 3> troubles_of(const WorkerReport& report) {
  return {{{"failed", report.failed}, {"held", report.held}, {"unhealthy", report.unhealthy}}};
}

// The counts decide, as the reasons are only a sample.
void add_object_problems(const WorkerReport& report, std::vector<std::string>& problems) {
  const auto& reasons = reasons_of(report);
  for (const auto& [state, count] : troubles_of(report)) {
    if (count == 0) continue;
    const auto first = std::ranges::find_if(
        reasons, [&](const WorkerReport::Reason& each) { return each.state == state && !each.object.empty(); });
    const std::string example = first == reasons.end() ? ""
                                                       : fmt::format("{} {}: {}", count == 1 ? ":" : ", such as",
                                                                     first->object, first->message);
    problems.push_back(fmt::format("{} {}{}", count, state, example));
  }
  for (const WorkerReport::Reason& each : reasons) {
    if (each.object.empty()) problems.push_back("rule " + each.rule + ": " + each.message);
  }
}

}  // namespace

std::string lag_of(const WorkerReport& report, const std::string& hub) {
  const WorkerReport::Hub* seen = report.find_hub(hub);
  if (seen == nullptr || !seen->forecast) {
    const bool is_its_own = hub == (report.active.empty() ? report.elected : report.active);
    return is_its_own ? "" : fmt::format("it cannot tell whether {0} is behind; `hubtether diff {0}` on it can", hub);
  }
  const WorkerReport::Forecast& forecast = *seen->forecast;
  std::vector<std::string> gaps;
  if (forecast.lacks > 0) gaps.push_back("lacks " + objects_named(forecast.lacks, forecast.first_lacking));
  if (forecast.rollbacks > 0)
    gaps.push_back("has older content for " + objects_named(forecast.rollbacks, forecast.first_older));
  return gaps.empty() ? "" : hub + " is behind: it " + join(gaps, " and ");
}

std::vector<std::string> problems_of(const Member& member, const FleetFile& file) {
  if (std::string silent = member.why_silent(); !silent.empty()) return {std::move(silent)};
  const WorkerReport& report = member.latest->report;
  std::vector<std::string> problems;
  if (report.phase != to_string(election::Phase::Following))
    problems.push_back(report.reason.empty() ? report.phase : report.reason);
  if (!report.config_error.empty()) problems.push_back("its new config is rejected: " + report.config_error);
  if (const auto& updates = report.updates; updates && !updates->refusal.empty())
    problems.push_back(fmt::format("it refuses update {}: {}", updates->refused_serial, updates->refusal));
  add_object_problems(report, problems);
  for (const config::Hub& hub : file.common().hubs) {
    if (is_elsewhere_by_design(report, file, hub.name)) continue;
    if (std::string why = why_cannot_follow(report, hub); !why.empty()) {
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
  const WorkerReport& report = member.latest->report;
  if (!report.renewal_error.empty()) notes.push_back(report.renewal_error);
  if (!member.why_silent().empty()) return notes;  // the rest may have changed since
  if (report.split_brain)
    notes.push_back("several hubs name themselves; run `hubtether fleet promote " + report.active + "`");
  if (!report.reasons)
    notes.emplace_back(
        "its agent is too old to be run from a hub, or to report a rejected config or kept objects that a hub lacks; "
        "upgrade it");
  if (report.reasons && !report.answers) notes.emplace_back("its agent is too old to be run from a hub; upgrade it");
  std::vector<std::string> closed;
  for (const WorkerReport::Hub& hub : report.hubs) {
    if (!hub.mailbox_error.empty()) closed.push_back(hub.settings.name);
  }
  if (!closed.empty())
    notes.push_back("it cannot use its mailbox on " + join(closed, ", ") +
                    "; run `hubtether fleet enroll --rights-only`");
  if (!report.kept_error.empty())
    notes.push_back("a restart would lose sources that a standby lacks: " + report.kept_error);
  std::set<std::string_view> told{"pending"};
  for (const auto& [state, count] : troubles_of(report)) told.insert(state);
  for (const WorkerReport::Reason& each : reasons_of(report)) {
    if (told.insert(each.state).second) notes.push_back(each.object + ": " + each.message);
  }
  if (report.leftovers > 0) notes.push_back(counted(report.leftovers, "leftover") + " of rules that are gone");
  return notes;
}

std::vector<std::string> followable_by(const Member& member, const FleetFile& file) {
  std::vector<std::string> hubs;
  for (const config::Hub& hub : file.common().hubs) {
    if (member.why_silent().empty() && why_cannot_follow(member.latest->report, hub).empty()) hubs.push_back(hub.name);
  }
  return hubs;
}

std::string obstacle_to(const Member& member, const FleetFile& file, std::size_t hub) {
  const config::Hub& target = file.common().hubs[hub];
  if (!member.has_record_on(hub)) {
    return fmt::format("{} has no record of it; {}", target.name,
                       file.hub_kind() == HubKind::hive ? "Hive moves a cluster with a ClusterRelocate"
                                                        : "run `hubtether fleet update`");
  }
  const std::string silent = member.why_silent();
  return silent.empty() ? why_unusable(member.latest->report, target) : silent;
}

}  // namespace hubtether::fleet
