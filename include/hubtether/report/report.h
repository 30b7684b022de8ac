// What the planner's view means for people and for rules: counts, problems and outcomes.
#pragma once

#include "hubtether/core/app_status.h"
#include "hubtether/plan/reconcile.h"

namespace hubtether::report {

using apply::DesiredObject;
using plan::Action, plan::ObjectVerdict, plan::State, plan::View;
using rules::Mode, rules::Side;
using table::Entry, table::HubDesired, table::ObjectState;

struct Problem {
  std::string object;
  State state;
  std::string message;
  std::optional<holds::Hold::Reason> held_for;  // nothing for a leftover
};

struct RuleReport {
  static constexpr std::size_t max_problems = 20;
  std::array<std::size_t, plan::all_states.size()> counts{};  // by State
  std::size_t fights = 0, unhealthy = 0;
  std::size_t incomplete = 0;            // synced, but for fields that the server does not know
  std::size_t skipped = 0;               // manifests
  std::size_t rollbacks = 0, timed = 0;  // of those held: against older content; by a timer, rollbacks included
  std::string error;
  std::vector<Problem>
      problems;  // up to max_problems each: those that fail or are held, unhealthy, incomplete, waiting, skipped
  bool listed = false;
  std::vector<AppStatus> apps;

  std::size_t count(State state) const { return counts.at(static_cast<std::size_t>(state)); }
};

// By rule. It passes over every object. While `stopped`, it also says what each pending object waits for.
std::vector<RuleReport> report(const View& view, MonoTime now, bool stopped = false);

rules::Outcome outcome_of(const View& view, const Entry& entry, const DesiredObject& desired);

}  // namespace hubtether::report
