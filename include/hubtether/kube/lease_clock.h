// Decides from the Lease who may write. Pure. Each instance times its own waits, so clock skew does not matter.
#pragma once

#include <algorithm>
#include <string>

#include "hubtether/core/time.h"

namespace hubtether::kube {

class LeaseClock {
 public:
  static constexpr Duration duration = 15s;      // others wait this long after the last renewal that they saw
  static constexpr Duration write_window = 12s;  // the holder writes this long after sending one
  static constexpr Duration renew_every = 4s;

  explicit LeaseClock(std::string identity) : identity_(std::move(identity)) {}
  const std::string& identity() const { return identity_; }
  const std::string& holder() const { return holder_; }

  // The Lease as stored. `stamp` is any text that changes with each renewal.
  void observe(const std::string& holder, const std::string& stamp, MonoTime now) {
    if (holder == holder_ && stamp == stamp_ && seen_) return;
    renewing_ = seen_;
    seen_ = true;
    holder_ = holder;
    stamp_ = stamp;
    changed_at_ = now;
    if (holder != identity_) write_until_ = {};
  }

  // The server stored an acquisition or a renewal that was sent at `sent`.
  void renewed(MonoTime sent) { write_until_ = std::max(write_until_, sent + write_window); }
  void resign() { write_until_ = {}; }

  MonoTime write_until() const { return write_until_; }
  bool holds(MonoTime now) const { return now < write_until_; }
  MonoTime free_at() const { return held_by_another() ? changed_at_ + duration : MonoTime{}; }
  bool another_is_renewing(MonoTime now) const { return renewing_ && now < free_at(); }

 private:
  bool held_by_another() const { return !holder_.empty() && holder_ != identity_; }

  std::string identity_, holder_, stamp_;
  bool seen_ = false, renewing_ = false;
  MonoTime changed_at_, write_until_;
};

}  // namespace hubtether::kube
