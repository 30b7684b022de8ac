// Runs one long computation beside the event loop. It shares no data with the loop, and has the loop look up whatever
// it needs. So nothing takes a lock.
#pragma once

#include <functional>
#include <memory>

namespace hubtether::runtime {

class SideThread {
 public:
  // Comes out of the work's calls to this class once nobody wants its result. The work must let it pass.
  struct Abandoned {};

  // A process has one at a time, which bounds the memory that they take together.
  static bool exists();

  // `ended` is called on the loop. An exception in `work` is a bug, and comes out of the loop.
  SideThread(std::function<void(SideThread&)> work, std::function<void()> ended);
  SideThread(const SideThread&) = delete;
  SideThread& operator=(const SideThread&) = delete;
  ~SideThread();  // waits until the work has ended, or next calls this class

  bool has_ended() const;

  // For the work.
  void ask_loop(const std::function<void()>& question);  // returns once the loop has run it
  void check_wanted() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hubtether::runtime
