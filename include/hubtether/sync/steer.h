// What a decision of the election means for the gate and the planner. Pure; the daemon and the simulator share it.
#pragma once

#include "hubtether/election/election.h"
#include "hubtether/sync/planner.h"

namespace hubtether::sync {

// The planner must already follow the decision's active hub, if there is one.
inline void steer(const election::Decision& decision, const std::vector<election::Observation>& observations,
                  Planner& planner, Gate& gate, Moment now) {
  using Answer = election::Observation::Answer;
  const bool following = decision.phase == election::Phase::Following;
  gate.set_following(following ? decision.active : std::nullopt);
  planner.run_timers(following && !decision.pinned, now);
  if (decision.active) return planner.believe_deletions(true, now);
  // Silence takes nothing back. A hub that answers and is not chosen no longer speaks for this worker.
  const Answer served = planner.followed() ? observations[*planner.followed()].answer : Answer::none_yet;
  if (served == Answer::record || served == Answer::gone) planner.believe_deletions(false, now);
}

}  // namespace hubtether::sync
