// Some steps block the event loop, such as parsing a large object. A probe or a poll needs several turns of the loop,
// and could wait behind one such step in each. So after a long step, the next one waits a few turns.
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

// While this is true, no long step should start.
bool is_taking_breather();

// Waits until one may, and takes it.
Task<> take_long_step(std::function<void()> step);

}  // namespace hubtether::runtime
