#include "hubtether/daemon/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/log.h"

namespace hubtether::daemon {
namespace {

constexpr Duration report_spacing = 500ms;
constexpr Duration longest_report_spacing = 5s;

std::string example(const report::RuleReport& report, plan::State state, std::string_view starting = "") {
  const auto found = std::ranges::find_if(report.problems, [&](const report::Problem& problem) {
    return problem.state == state && problem.message.starts_with(starting);
  });
  return found == report.problems.end() ? "" : "; " + found->object + ": " + found->message;
}

std::string held_example(const report::RuleReport& report, bool rollback) {
  const auto found = std::ranges::find_if(report.problems, [&](const report::Problem& problem) {
    return problem.state == plan::State::held && (problem.held_for == holds::Hold::Reason::rollback) == rollback;
  });
  return found == report.problems.end() ? "" : "; " + found->object + ": " + found->message;
}

}  // namespace

Progress::Progress(const plan::Planner& planner, std::size_t hubs, Events& events, std::function<void(bool)> reviewed,
                   Scope& parent)
    : rules_(planner.view().rules),
      planner_(planner),
      events_(events),
      reviewed_(std::move(reviewed)),
      scope_(parent),
      reports_(rules_.size()),
      changes_(hubs),
      last_sync_(rules_.size()) {
  scope_.spawn(review());
}

void Progress::planned() {
  if (planner_.revision() != revision_) planned_.notify();
}

bool Progress::in_sync(std::size_t rule) const {
  const report::RuleReport& report = reports_[rule];
  return following_ && report.listed && report.error.empty() &&
         report.count(plan::State::pending) + report.count(plan::State::failed) == 0;
}

void Progress::set_following(bool following) {
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (in_sync(rule)) last_sync_[rule] = runtime::wall_time();
  }
  following_ = following;
}

void Progress::refresh() {
  const bool fading = std::ranges::any_of(reports_, [](const auto& report) { return report.fights > 0; });
  if (planner_.revision() != revision_ || fading) {
    revision_ = planner_.revision();
    const auto before = std::exchange(
        reports_, report::report(planner_.view(), runtime::now(), planner_.activity() == holds::Activity::stopped));
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) announce(rule, before[rule]);
    reviewed_(reports_[*planner_.view().leftovers()].count(plan::State::held) > 0);
  }
  set_following(following_);
}

void Progress::announce(std::size_t rule, const report::RuleReport& before) {
  using plan::State;
  const report::RuleReport& now = reports_[rule];
  const std::string prefix = "rule " + rules_[rule].name + ": ";
  if (const std::size_t prunes = now.count(State::held) - now.rollbacks;
      prunes > before.count(State::held) - before.rollbacks) {
    events_.warning(rules_[rule].takes_leftovers ? "ObjectsLeftOver" : "PruneHeld",
                    fmt::format("{}{} held and not pruned{}", prefix, prunes, held_example(now, false)));
  }
  if (now.rollbacks > before.rollbacks) {
    events_.warning("RollbackHeld",
                    fmt::format("{}{} held and not rolled back{}", prefix, now.rollbacks, held_example(now, true)));
  }
  if (now.fights > before.fights) {
    events_.warning("Fight",
                    fmt::format("{}{} in a fight{}", prefix, now.fights, example(now, State::failed, "a fight")));
  } else if (now.count(State::failed) > 0 && before.count(State::failed) == 0) {
    log::warn(fmt::format("{}{} failed{}", prefix, now.count(State::failed), example(now, State::failed)));
  }
  if (before.error.empty() && !now.error.empty()) log::warn(prefix + now.error);
  if (!before.error.empty() && now.error.empty()) log::info(prefix + "its lists and watches work again");
}

Task<> Progress::review() {
  for (Duration spacing = report_spacing; !scope_.stopped();) {
    if (planner_.revision() == revision_) co_await planned_.wait(scope_.token());
    if (!co_await runtime::sleep(spacing, scope_.token())) break;
    const MonoTime started = runtime::now();
    refresh();
    // At a fixed pace, reviews would make a first sync quadratic, and one change cost more among many objects.
    spacing = std::clamp<Duration>(1000 * (runtime::now() - started), report_spacing, longest_report_spacing);
  }
}

std::optional<report::Forecast> Progress::forecast(std::size_t hub) {
  auto& [revision, counts] = changes_[hub];
  if (revision != planner_.revision()) {
    revision = planner_.revision();
    counts = hub == planner_.view().objects.followed() ? std::nullopt : report::forecast(planner_.view(), hub);
  }
  return counts;
}

std::optional<Duration> Progress::switch_finished() {
  const auto started = std::exchange(switched_at_, std::nullopt);
  return started ? std::optional(runtime::now() - *started) : std::nullopt;
}

std::vector<RuleStatus> Progress::rule_statuses() {
  refresh();
  std::vector<RuleStatus> statuses;
  statuses.reserve(rules_.size());
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    statuses.push_back({rules_[rule].name, reports_[rule], last_sync_[rule]});
  }
  return statuses;
}

}  // namespace hubtether::daemon
