// Gives up on a transfer that takes too long, or that has stopped moving.
#pragma once

#include <algorithm>
#include <optional>

#include "hubtether/core/result.h"
#include "hubtether/runtime/runtime.h"

namespace hubtether::net {

inline Error timed_out() { return {"no answer in time", Fault::network}; }

class Watchdog {
 public:
  explicit Watchdog(std::function<void(Error)> give_up) : give_up_(std::move(give_up)) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  // Gives up once `timeout` has passed, and there has been no progress for `patience`.
  void start(Duration timeout, Duration patience = {}) {
    moved_at_ = runtime::now();
    until_ = moved_at_ + timeout;
    patience_ = patience;
    wind();
  }

  // Also gives up at the first pause of `patience`, which may have begun already.
  void suspect(Duration patience, Error why) {
    if (moved_at_ + patience <= runtime::now()) return give_up_(std::move(why));
    suspicion_ = {patience, std::move(why)};
    wind();
  }

  void note_progress() { moved_at_ = runtime::now(); }

  void stop() {
    until_ = MonoTime::max();
    suspicion_.reset();
    timer_.reset();
  }

 private:
  struct Suspicion {
    Duration patience;
    Error why;
  };

  MonoTime timeout_at() const { return std::max(until_, moved_at_ + patience_); }

  void wind() {
    const MonoTime due = suspicion_ ? std::min(timeout_at(), moved_at_ + suspicion_->patience) : timeout_at();
    timer_ = runtime::current().start_timer(due - runtime::now(), [this] { check(); });
  }

  void check() {
    if (runtime::now() >= timeout_at()) return give_up_(timed_out());
    if (suspicion_ && runtime::now() >= moved_at_ + suspicion_->patience) return give_up_(suspicion_->why);
    wind();
  }

  const std::function<void(Error)> give_up_;
  MonoTime until_ = MonoTime::max(), moved_at_;
  Duration patience_{};
  std::optional<Suspicion> suspicion_;
  std::unique_ptr<runtime::Timer> timer_;
};

}  // namespace hubtether::net
