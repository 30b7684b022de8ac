// How many writes one API server is sent at once. A 429 halves that, and successes win it back one by one.
#pragma once

#include <algorithm>

namespace hubtether::plan {

class Throttle {
 public:
  explicit Throttle(int most) : most_(most), allowed_(most) {}

  // Retries get half the room at most, since what has failed once often fails slowly again.
  bool has_room(bool retry) const {
    const int allowed = static_cast<int>(allowed_);
    return running_ < allowed && (!retry || retries_ < std::max(allowed / 2, 1));
  }

  void start(bool retry) {
    ++running_;
    retries_ += retry ? 1 : 0;
  }

  void finish(bool retry, bool too_many_requests) {
    --running_;
    retries_ -= retry ? 1 : 0;
    allowed_ = std::clamp(too_many_requests ? allowed_ / 2 : allowed_ + 1 / allowed_, 1.0, most_);
  }

  bool idle() const { return running_ == 0; }

 private:
  double most_, allowed_;
  int running_ = 0, retries_ = 0;
};

}  // namespace hubtether::plan
