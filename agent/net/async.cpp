#include "hubtether/net/async.h"

#include <array>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <csignal>

namespace hubtether::net {

namespace asio = boost::asio;

namespace {

const auto no_throw = asio::as_tuple(asio::use_awaitable);

void start(Task<> task) {
  asio::co_spawn(loop(), std::move(task), [](const std::exception_ptr& bug) {
    if (bug) std::rethrow_exception(bug);
  });
}

Task<> keep_result(Task<int> main, int& status) { status = co_await std::move(main); }

}  // namespace

asio::io_context& loop() {
  // Never destroyed: after an exception, suspended tasks would be unwound in no particular order.
  static auto* const context = new asio::io_context(1);
  return *context;
}

int run(Task<int> main) {
  std::signal(SIGPIPE, SIG_IGN);
  int status = 1;
  start(keep_result(std::move(main), status));
  loop().restart();
  loop().run();
  return status;
}

Task<> yield() { co_await asio::post(loop(), asio::use_awaitable); }

Task<bool> sleep(Duration duration, Stop stop) {
  Signal never;
  co_await never.wait(stop, duration);
  co_return !stop.stop_requested();
}

struct Signal::Waiter {
  asio::steady_timer timer{loop()};
  bool notified = false;
};

void Signal::notify() {
  for (const auto& weak : std::exchange(waiters_, {})) {
    if (const auto waiter = weak.lock()) {
      waiter->notified = true;
      waiter->timer.cancel();
    }
  }
}

Task<bool> Signal::wait(Stop stop, Duration timeout) {
  if (stop.stop_requested()) co_return false;
  const auto waiter = std::make_shared<Waiter>();
  std::erase_if(waiters_, [](const auto& weak) { return weak.expired(); });
  waiters_.push_back(waiter);
  waiter->timer.expires_after(timeout);
  const std::stop_callback wake(stop, [&] { waiter->timer.cancel(); });
  co_await waiter->timer.async_wait(no_throw);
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
    co_await yield();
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

Task<> watch_signals(std::function<void(int)> handler, Stop stop) {
  asio::signal_set signals(loop(), SIGTERM, SIGINT, SIGHUP);
  const std::stop_callback wake(stop, [&] { signals.cancel(); });
  while (!stop.stop_requested()) {
    const auto [error, number] = co_await signals.async_wait(no_throw);
    if (!error) handler(number);
  }
}

Task<std::optional<std::string>> read_to_end(int descriptor, std::size_t limit, Duration timeout, Stop stop) {
  const auto pipe = std::make_shared<asio::posix::stream_descriptor>(loop(), descriptor);
  asio::steady_timer deadline(loop(), timeout);
  deadline.async_wait([pipe](const boost::system::error_code&) { pipe->close(); });
  const std::stop_callback wake(stop, [&] { deadline.cancel(); });
  std::string content;
  std::array<char, 4096> buffer{};
  while (content.size() <= limit) {
    const auto [error, count] = co_await pipe->async_read_some(asio::buffer(buffer), no_throw);
    if (error == asio::error::eof) co_return content;
    if (error) break;
    content.append(buffer.data(), count);
  }
  co_return std::nullopt;
}

}  // namespace hubtether::net
