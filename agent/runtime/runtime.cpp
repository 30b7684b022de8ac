#include "hubtether/runtime/runtime.h"

#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <ctime>
#include <random>

namespace hubtether::runtime {
namespace {

namespace asio = boost::asio;

class SystemTimer final : public Timer {
 public:
  SystemTimer(asio::io_context& loop, Duration delay, std::function<void()> expired)
      : timer_(loop, delay), expired_(std::make_shared<std::function<void()>>(std::move(expired))) {
    // Asio cannot cancel a timer that has already fired, so the callback runs only if it still exists.
    timer_.async_wait([weak = std::weak_ptr(expired_)](const boost::system::error_code&) {
      if (const auto callback = weak.lock()) (*callback)();
    });
  }

 private:
  asio::steady_timer timer_;
  std::shared_ptr<std::function<void()>> expired_;
};

class SystemRuntime final : public Runtime {
 public:
  asio::io_context& loop() override { return loop_; }

  // This clock counts while the machine is suspended, so the Lease expires during a suspend.
  MonoTime now() override {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return MonoTime(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec));
  }

  WallTime wall_time() override { return WallTime{} + std::chrono::system_clock::now().time_since_epoch(); }
  std::uint64_t random() override { return generator_(); }

  std::unique_ptr<Timer> start_timer(Duration delay, std::function<void()> expired) override {
    return std::make_unique<SystemTimer>(loop_, delay, std::move(expired));
  }

 private:
  asio::io_context loop_{1};
  std::random_device entropy_;
  std::seed_seq seed_{entropy_(), entropy_(), entropy_(), entropy_()};
  std::mt19937_64 generator_{seed_};
};

thread_local Runtime* overriding = nullptr;

}  // namespace

Runtime& current() {
  if (overriding != nullptr) return *overriding;
  // Never destroyed: after an exception, suspended tasks would be unwound in no particular order.
  static auto* const system = new SystemRuntime;
  return *system;
}

Override::Override(Runtime& runtime) : previous_(overriding) { overriding = &runtime; }
Override::~Override() { overriding = previous_; }

Duration jitter(Duration least, Duration most) {
  return least + Duration(current().random() % static_cast<std::uint64_t>((most - least).count() + 1));
}

std::string random_hex() { return fmt::format("{:012x}", current().random() >> 16U); }

}  // namespace hubtether::runtime
