// Checks the content of one agent's applies, and finds the change that led to each, for the fence.
#pragma once

#include "judge/judge.h"

namespace hubtether::sim {

class ApplyCheck {
 public:
  explicit ApplyCheck(const Judge& judge) : world_(judge.world()), history_(judge.history()) {}

  // An apply is leaving. Returns when its content was first offered or, for a repair, when the drift began.
  Serial check(const Write& write, const Exchange& exchange) const;

  // Any write to a synced object is leaving. Returns its Write::last_known_own.
  Serial sent(const Exchange& exchange);
  void succeeded(const Exchange& exchange, const Version& stored);

 private:
  World& world_;
  const History& history_;
  std::map<std::pair<ServerId, Key>, const Version*> applied_;  // where the last write was an apply that succeeded
  std::map<std::pair<ServerId, Key>, Serial> unanswered_;       // births of own objects whose last patch got no answer
};

}  // namespace hubtether::sim
