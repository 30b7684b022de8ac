#include "host/process.h"

#include <boost/asio/io_context.hpp>

#include "hubtether/core/log.h"

namespace hubtether::sim {
namespace {

constexpr int max_handlers_per_wake = 100'000;
constexpr Duration longest_unwinding = 1min;

thread_local Process* innermost = nullptr;

}  // namespace

Process::Inside::Inside(Process& process) : runtime_(process), outer_(innermost) {
  innermost = &process;
  log::redirect([](log::Level /*level*/, std::string_view line) {
    if (innermost->alive_) innermost->world_.timeline.say(innermost->name_, "logs: ", line);
  });
}

Process::Inside::~Inside() {
  innermost = outer_;
  if (innermost == nullptr) log::redirect(nullptr);
}

class Process::Timer final : public runtime::Timer {
 public:
  Timer(Process& process, TimerId id) : process_(process), id_(std::move(id)) {}
  ~Timer() override { process_.timers_.erase(id_); }

 private:
  Process& process_;
  const TimerId id_;
};

Process::Process(World& world, std::string name, std::function<void()> idle)
    : world_(world),
      name_(std::move(name)),
      idle_(std::move(idle)),
      random_(world.random.next()),
      loop_(std::make_unique<boost::asio::io_context>(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE)) {}

Process::~Process() = default;

void Process::post(Duration delay, std::function<void()> action) {
  when_awake(delay, [this, posted = std::move(action)] { execute(posted); });
}

std::unique_ptr<runtime::Timer> Process::start_timer(Duration delay, std::function<void()> expired) {
  const TimerId id{now() + std::max<Duration>(delay, 0s), ++timers_started_};
  timers_.emplace(id, std::move(expired));
  when_awake(delay, [this, id] { fire(id); });
  return std::make_unique<Timer>(*this, id);
}

void Process::when_awake(Duration delay, std::function<void()> action) {
  if (!alive_) return;
  world_.timeline.after(delay, [this, self = weak_from_this(), due = std::move(action)] {
    if (self.expired() || !alive_) return;
    if (world_.now() >= paused_until_) return due();
    when_awake(paused_until_ - world_.now() + random_.between(0s, 1ms), due);  // what is overdue runs in any order
  });
}

void Process::fire(TimerId timer) {
  if (const auto pending = timers_.extract(timer)) execute(pending.mapped());
}

void Process::execute(const std::function<void()>& action) {
  const Inside inside(*this);
  try {
    action();
    loop_->restart();
    for (int handlers = 0; loop_->poll_one() > 0; ++handlers) {
      if (handlers == max_handlers_per_wake) throw std::runtime_error("its event loop spins");
    }
    if (alive_) idle_();
  } catch (const std::exception& error) {
    crashed_ = true;
    world_.outcome.require(false, Invariant::health, name_, " failed: ", error.what());
  }
}

bool Process::kill(const std::function<void()>& stop, const std::function<bool()>& ended) {
  alive_ = false;
  if (!crashed_) execute(stop);
  while (!crashed_ && !ended() && !timers_.empty() && now() < world_.now() + longest_unwinding) {
    unwound_until_ = timers_.begin()->first.first;
    fire(timers_.begin()->first);
  }
  return !crashed_ && ended();
}

}  // namespace hubtether::sim
