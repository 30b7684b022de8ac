// One simulated process: its own event loop, on the shared timeline. It runs only when a timer or a packet wakes it.
#pragma once

#include <map>
#include <memory>

#include "hubtether/runtime/runtime.h"
#include "world/world.h"

namespace hubtether::sim {

class Process final : public runtime::Runtime, public std::enable_shared_from_this<Process> {
 public:
  // While one exists, the agent's code on this thread uses the process's clocks and timers, and logs to the trace.
  class Inside {
   public:
    explicit Inside(Process& process);
    ~Inside();

   private:
    runtime::Override runtime_;
    Process* outer_;
  };

  // `idle` is called each time that the loop has run out of work.
  Process(World& world, std::string name, std::function<void()> idle);
  ~Process() override;

  const std::string& name() const { return name_; }
  bool alive() const { return alive_; }

  // Runs `action` inside the process, once it is not paused, and then all that this sets off.
  void post(Duration delay, std::function<void()> action);
  void pause_until(MonoTime when) { paused_until_ = std::max(paused_until_, when); }

  // For the world the process ends now. Its tasks cannot just be destroyed, so this calls `stop` and lets them unwind
  // on a clock of their own. False if `ended` never holds: the process and all that its tasks use must then be leaked.
  bool kill(const std::function<void()>& stop, const std::function<bool()>& ended);

  boost::asio::io_context& loop() override { return *loop_; }
  MonoTime now() override { return std::max(world_.now(), unwound_until_); }
  WallTime wall_time() override { return Timeline::wall_time(now()); }
  bool has_threads() const override { return false; }
  std::uint64_t random() override { return random_.next(); }
  std::unique_ptr<runtime::Timer> start_timer(Duration delay, std::function<void()> expired) override;

 private:
  class Timer;
  using TimerId = std::pair<MonoTime, std::uint64_t>;

  void when_awake(Duration delay, std::function<void()> action);
  void fire(TimerId timer);
  void execute(const std::function<void()>& action);

  World& world_;
  const std::string name_;
  const std::function<void()> idle_;
  Random random_;
  std::map<TimerId, std::function<void()>> timers_;
  std::uint64_t timers_started_ = 0;
  std::unique_ptr<boost::asio::io_context> loop_;
  MonoTime paused_until_, unwound_until_;
  bool alive_ = true, crashed_ = false;
};

}  // namespace hubtether::sim
