// When deletions are so many that they look like an accident, and wait for an operator.
#pragma once

#include "hubtether/core/time.h"

namespace hubtether {

struct Brake {
  static constexpr Duration pause = 1s;  // after the last deletion, so that a wipe is seen as a whole
  static constexpr Duration window = 1min;
  static constexpr std::size_t always_allowed = 10;

  struct Share {
    std::size_t going = 0, of = 0;  // both with those that went within the window
  };

  int max_percent = 50;

  bool is_on() const { return max_percent < 100; }
  bool is_too_many(Share share) const {
    return is_on() && share.going > always_allowed && share.going * 100 > share.of * max_percent;
  }
};

}  // namespace hubtether
