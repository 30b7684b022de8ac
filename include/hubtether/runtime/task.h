// Coroutines on the process's one event loop.
//
// Cancellation is a stop token and never an exception: a stopped wait or request returns, and its caller unwinds.
#pragma once

// clang-format off
#include <utility>  // Boost 1.81's awaitable.hpp needs it
#include <boost/asio/awaitable.hpp>
// clang-format on
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "hubtether/runtime/runtime.h"

namespace hubtether {

template <typename T = void>
using Task = boost::asio::awaitable<T>;
using Stop = std::stop_token;

// Wakes the tasks that are waiting now. It has no memory, so wait in a loop that checks the condition.
class Signal {
 public:
  static constexpr Duration forever = 24h * 365;

  void notify();
  // False on timeout or stop. The signal may be destroyed once the waiter is stopped.
  Task<bool> wait(Stop stop, Duration timeout = forever);

 private:
  struct Waiter;
  std::vector<std::weak_ptr<Waiter>> waiters_;
};

// Owns tasks. Stopping a scope stops those nested in it, and close() waits for their tasks too. A nested scope may be
// destroyed at any time; its tasks must then not touch their owner.
class Scope {
 public:
  Scope();
  explicit Scope(Scope& parent);
  ~Scope();

  // The task starts on a later turn of the loop, unless stopped by then. An exception in it is a bug, and comes out of
  // the loop.
  void spawn(Task<> task);
  void stop();
  Task<> close();

  Stop token() const;
  bool stopped() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Runs `work` for 0 to `count` - 1, `width` at a time.
Task<> in_parallel(std::size_t count, std::size_t width, std::function<Task<>(std::size_t)> work);

namespace runtime {

// Runs the loop until `main` and all that it started have ended.
int run(Task<int> main);

// Lets everything else that is ready run first.
Task<> yield();

// False if stopped.
Task<bool> sleep(Duration duration, Stop stop);

}  // namespace runtime
}  // namespace hubtether
