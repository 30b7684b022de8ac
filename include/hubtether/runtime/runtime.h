// The seam for clocks, timers and randomness. The agent reads no clock and draws no number except through here, so the
// simulator can run it on virtual time.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "hubtether/core/time.h"

namespace boost::asio {
class io_context;
}

namespace hubtether::runtime {

// Destroying a timer cancels it.
class Timer {
 public:
  virtual ~Timer() = default;
};

class Runtime {
 public:
  virtual ~Runtime() = default;

  virtual boost::asio::io_context& loop() = 0;
  virtual MonoTime now() = 0;
  virtual WallTime wall_time() = 0;
  virtual std::uint64_t random() = 0;
  virtual bool has_threads() const { return true; }  // a simulation that used them could not be replayed
  // Calls `expired` after `delay`, and never from inside this call.
  virtual std::unique_ptr<Timer> start_timer(Duration delay, std::function<void()> expired) = 0;
};

// The operating system's runtime, unless this thread has an Override.
Runtime& current();

// Makes `runtime` the current one of this thread until it is destroyed.
class Override {
 public:
  explicit Override(Runtime& runtime);
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override();

 private:
  Runtime* previous_;
};

inline boost::asio::io_context& loop() { return current().loop(); }
inline MonoTime now() { return current().now(); }
inline WallTime wall_time() { return current().wall_time(); }

// Uniformly random in [least, most].
Duration jitter(Duration least, Duration most);
std::string random_hex();  // 12 digits

}  // namespace hubtether::runtime
