// Some steps cannot be split, such as parsing one large object. A probe or a poll takes several turns of the loop, and
// would wait for one such step in each. So after a long step, all work of that kind sits out a few turns.
#pragma once

#include "hubtether/runtime/task.h"

namespace hubtether::runtime {

// Marks a step that may be long, for as long as it lives.
class LongStep {
 public:
  LongStep() = default;
  LongStep(const LongStep&) = delete;
  LongStep& operator=(const LongStep&) = delete;
  ~LongStep();

 private:
  const MonoTime began_ = now();
};

// No such step should start while this is true.
bool is_taking_breather();

}  // namespace hubtether::runtime
