#include "hubtether/fleet/stage_gate.h"

#include <fmt/core.h>

#include <algorithm>

namespace hubtether::fleet {

const AppStatus* Goal::status_on(const Member& member) const {
  return member.latest ? member.latest->report.find_app(rule, app) : nullptr;
}

std::string Goal::why_unmet(const Member& member) const {
  if (std::string silent = member.why_silent(); !silent.empty()) return silent;
  const hub::WorkerReport& report = member.latest->report;
  const AppStatus* status = status_on(member);
  const bool has_seen_it = status != nullptr && status->wanted == revision;
  if (has_seen_it && status->revision == revision) {
    const bool keeps_data = removal == Removal::keeping_data && status->state == AppStatus::held;
    if (status->state == (removal == Removal::none ? AppStatus::healthy : AppStatus::deleted) || keeps_data) return "";
  }
  if (report.phase != to_string(election::Phase::Following)) return report.phase + ": " + report.reason;
  if (has_seen_it) return status->state + ": " + status->message;
  if (status != nullptr && status->state == AppStatus::failed) return status->state + ": " + status->message;
  if (status != nullptr && status->wanted > 0)
    return fmt::format("its last report has revision {} from {}", status->wanted, report.active);
  for (const auto& reason : report.reasons.value_or(std::vector<hub::WorkerReport::Reason>())) {
    if (reason.rule == rule && reason.object.empty()) return "rule " + rule + ": " + reason.message;
  }
  return fmt::format("its last report has no {} under rule {}", app, rule);
}

void StageGate::observe(const std::string& worker, const Member& member, MonoTime now) {
  if (goal_.why_unmet(member).empty()) {
    healthy_since_.emplace(worker, now);
  } else {
    healthy_since_.erase(worker);
  }
}

StageStanding StageGate::judge(const RolloutPlan& plan, std::size_t stage, MonoTime now) {
  StageStanding standing;
  const Recipients& own = plan.stages[stage].workers;
  bool has_own = goal_.removal != Removal::none;
  for (const Recipient* worker : plan.workers_up_to(stage)) {
    observe(worker->name, *worker->member, now);
    const auto since = healthy_since_.find(worker->name);
    if (since == healthy_since_.end()) {
      (worker->member->why_silent().empty() ? standing.waiting : standing.silent).push_back(worker);
      continue;
    }
    const std::uint64_t seconds =
        std::min<std::uint64_t>(goal_.status_on(*worker->member)->healthy_seconds.value_or(0), INT32_MAX);
    const Duration left = soak_ - std::chrono::seconds(seconds);
    (left <= 0s ? standing.passed : standing.soaking).push_back(worker);
    standing.soak_left = std::max(standing.soak_left, left);
    if (!std::ranges::binary_search(own, worker)) continue;
    has_own = true;
    standing.healthy_at = std::max(standing.healthy_at, std::optional(since->second));
  }
  standing.has_passed = has_own && standing.waiting.empty() && standing.soaking.empty();
  return standing;
}

}  // namespace hubtether::fleet
