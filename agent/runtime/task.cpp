#include "hubtether/runtime/task.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <csignal>

namespace hubtether {
namespace {

namespace asio = boost::asio;

void start(Task<> task) {
  asio::co_spawn(runtime::loop(), std::move(task), [](const std::exception_ptr& bug) {
    if (bug) std::rethrow_exception(bug);
  });
}

Task<> keep_result(Task<int> main, int& status) { status = co_await std::move(main); }

}  // namespace

int runtime::run(Task<int> main) {
  std::signal(SIGPIPE, SIG_IGN);
  int status = 1;
  start(keep_result(std::move(main), status));
  loop().restart();
  loop().run();
  return status;
}

Task<> runtime::yield() { co_await asio::post(loop(), asio::use_awaitable); }

Task<bool> runtime::sleep(Duration duration, Stop stop) {
  Signal never;
  co_await never.wait(stop, duration);
  co_return !stop.stop_requested();
}

struct Signal::Waiter {
  asio::io_context& loop = runtime::loop();
  std::function<void()> resume;  // Boost 1.81's any_completion_handler overflows the stack when it is moved
  bool notified = false;

  void wake() {
    if (resume) asio::post(loop, std::exchange(resume, nullptr));
  }
};

void Signal::notify() {
  for (const auto& weak : std::exchange(waiters_, {})) {
    if (const auto waiter = weak.lock()) {
      waiter->notified = true;
      waiter->wake();
    }
  }
}

Task<bool> Signal::wait(Stop stop, Duration timeout) {
  if (stop.stop_requested()) co_return false;
  const auto waiter = std::make_shared<Waiter>();
  std::erase_if(waiters_, [](const auto& weak) { return weak.expired(); });
  waiters_.push_back(waiter);
  const auto wake = [&waiter] { waiter->wake(); };
  const auto suspend = [&waiter]<typename Handler>(Handler handler) {
    waiter->resume = [shared = std::make_shared<Handler>(std::move(handler))] { (*shared)(); };
  };
  const auto timer = timeout < forever ? runtime::current().start_timer(timeout, wake) : nullptr;
  const std::stop_callback on_stop(stop, wake);
  co_await asio::async_initiate<decltype(asio::use_awaitable), void()>(suspend, asio::use_awaitable);
  co_return waiter->notified && !stop.stop_requested();
}

struct Scope::State {
  std::stop_source source;
  std::shared_ptr<State> parent;
  std::optional<std::stop_callback<std::function<void()>>> with_parent;
  int tasks = 0;
  Signal idle;

  void count(int change) {
    tasks += change;
    if (tasks == 0) idle.notify();
    if (parent) parent->count(change);
  }

  static Task<> supervise(std::shared_ptr<State> state, Task<> task) {
    co_await runtime::yield();
    if (!state->source.stop_requested()) co_await std::move(task);
    state->count(-1);
  }
};

Scope::Scope() : state_(std::make_shared<State>()) {}

Scope::Scope(Scope& parent) : Scope() {
  state_->parent = parent.state_;
  state_->with_parent.emplace(parent.token(), [source = state_->source]() mutable { source.request_stop(); });
}

Scope::~Scope() { stop(); }

void Scope::spawn(Task<> task) {
  state_->count(1);
  start(State::supervise(state_, std::move(task)));
}

void Scope::stop() { state_->source.request_stop(); }

Task<> Scope::close() {
  stop();
  while (state_->tasks > 0) co_await state_->idle.wait({});
}

Stop Scope::token() const { return state_->source.get_token(); }
bool Scope::stopped() const { return state_->source.stop_requested(); }

}  // namespace hubtether
