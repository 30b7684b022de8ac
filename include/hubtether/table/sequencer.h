// Numbers what the agent sees and does, so that "after" needs no clock.
#pragma once

#include "hubtether/core/time.h"

namespace hubtether::table {

class Sequencer {
 public:
  Sequence next() { return ++last_; }

 private:
  Sequence last_ = 0;
};

}  // namespace hubtether::table
