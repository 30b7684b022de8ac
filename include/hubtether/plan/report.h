// What the planner's view means for people and for rules: counts, problems, and what another hub would change.
#pragma once

#include "hubtether/plan/reconcile.h"

namespace hubtether::plan {

struct Problem {
  std::string object;
  State state;
  std::string message;
};

struct RuleReport {
  static constexpr std::size_t max_problems = 20;
  std::array<std::size_t, all_states.size()> counts{};  // by State
  std::size_t fights = 0, unhealthy = 0;
  std::string error;
  std::vector<Problem> problems;  // up to max_problems unhealthy objects, after as many others
  bool listed = false;

  std::size_t count(State state) const { return counts.at(static_cast<std::size_t>(state)); }
};

// By rule. It passes over every object.
std::vector<RuleReport> report(const View& view, MonoTime now);

rules::Outcome outcome_of(const View& view, const DesiredObject& desired);

// What following `hub` would do on the worker, prunes whether held or not. No count while that is not known.
std::vector<Job> changes_under(const View& view, std::size_t hub);
std::optional<std::size_t> count_changes_under(const View& view, std::size_t hub);

}  // namespace hubtether::plan
