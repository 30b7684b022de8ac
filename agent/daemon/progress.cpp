#include "hubtether/daemon/progress.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/log.h"

namespace hubtether::daemon {
namespace {

constexpr Duration report_spacing = 500ms;
constexpr Duration longest_report_spacing = 5s;

std::string example(const sync::RuleReport& report, sync::State state, std::string_view starting = "") {
  const auto found = std::ranges::find_if(report.problems, [&](const sync::Problem& problem) {
    return problem.state == state && problem.message.starts_with(starting);
  });
  return found == report.problems.end() ? "" : "; " + found->object + ": " + found->message;
}

}  // namespace

Progress::Progress(const std::vector<rules::Rule>& rules, const sync::Planner& planner, std::size_t hubs,
                   Events& events, net::Scope& parent)
    : rules_(rules),
      planner_(planner),
      events_(events),
      scope_(parent),
      reports_(rules.size()),
      changes_(hubs),
      last_sync_(rules.size()) {
  scope_.spawn(review());
}

void Progress::planned() {
  if (planner_.revision() != revision_) planned_.notify();
}

bool Progress::in_sync(std::size_t rule) const {
  const sync::RuleReport& report = reports_[rule];
  return following_ && report.current && report.error.empty() &&
         report.count(sync::State::pending) + report.count(sync::State::failed) == 0;
}

void Progress::set_following(bool following) {
  for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
    if (in_sync(rule)) last_sync_[rule] = Instant::now();
  }
  following_ = following;
}

void Progress::refresh() {
  const bool fading = std::ranges::any_of(reports_, [](const auto& report) { return report.fights > 0; });
  if (planner_.revision() != revision_ || fading) {
    revision_ = planner_.revision();
    const auto before = std::exchange(reports_, planner_.report(Clock::now()));
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) announce(rule, before[rule]);
  }
  set_following(following_);
}

void Progress::announce(std::size_t rule, const sync::RuleReport& before) {
  using sync::State;
  const sync::RuleReport& now = reports_[rule];
  const std::string prefix = "rule " + rules_[rule].name + ": ";
  if (now.count(State::held) > before.count(State::held)) {
    events_.warning("PruneHeld", fmt::format("{}{} held and not pruned{}", prefix, now.count(State::held),
                                             example(now, State::held)));
  }
  if (now.fights > before.fights) {
    events_.warning("Fight",
                    fmt::format("{}{} in a fight{}", prefix, now.fights, example(now, State::failed, "a fight")));
  } else if (now.count(State::failed) > 0 && before.count(State::failed) == 0) {
    log::warn(fmt::format("{}{} failed{}", prefix, now.count(State::failed), example(now, State::failed)));
  }
  if (before.error.empty() && !now.error.empty()) log::warn(prefix + now.error);
  if (!before.error.empty() && now.error.empty()) log::info(prefix + "its lists work again");
}

Task<> Progress::review() {
  for (Duration spacing = report_spacing; !scope_.stopped();) {
    if (planner_.revision() == revision_) co_await planned_.wait(scope_.token());
    if (!co_await net::sleep(spacing, scope_.token())) break;
    const Moment started = Clock::now();
    refresh();
    // At a fixed pace, reviews would make a first sync quadratic.
    spacing = std::clamp<Duration>(100 * (Clock::now() - started), report_spacing, longest_report_spacing);
  }
}

std::optional<std::size_t> Progress::would_change(std::size_t hub) {
  auto& [revision, count] = changes_[hub];
  if (std::exchange(revision, planner_.revision()) != planner_.revision()) {
    count = hub == planner_.followed() ? std::nullopt : planner_.count_changes_under(hub);
  }
  return count;
}

Json Progress::rule_status(std::size_t rule) {
  refresh();
  const sync::RuleReport& report = reports_[rule];
  Json status = {{"name", rules_[rule].name},
                 {"fights", report.fights},
                 {"error", report.error.empty() ? Json() : Json(report.error)},
                 {"lastSync", last_sync_[rule] ? Json(format_instant(*last_sync_[rule])) : Json()},
                 {"problems", Json::array()}};
  std::size_t objects = 0;
  for (const auto state : {sync::State::synced, sync::State::pending, sync::State::failed, sync::State::held}) {
    status[std::string(to_string(state))] = report.count(state);
    objects += report.count(state);
  }
  status["objects"] = objects;
  for (const sync::Problem& problem : report.problems) {
    status["problems"].push_back(
        {{"object", problem.object}, {"state", to_string(problem.state)}, {"message", problem.message}});
  }
  return status;
}

}  // namespace hubtether::daemon
