// Takes the planner's jobs through the gate to the applier, as many at once as each cluster will take.
#pragma once

#include "hubtether/engine/informers.h"
#include "hubtether/engine/write_log.h"
#include "hubtether/plan/planner.h"
#include "hubtether/plan/throttle.h"

namespace hubtether::engine {

// Must outlive the tasks of `parent`; so must everything that it is given.
class Dispatcher {
 public:
  struct Callbacks {
    std::function<void(std::size_t hub, Sequence after)> read_record;
    std::function<void(const std::string& method)> written;
  };

  // Notifies `finished` after each job.
  Dispatcher(plan::Planner& planner, const plan::Gate& gate, const Informers& clusters, int concurrency,
             Callbacks callbacks, Signal& finished, Scope& parent);

  void start_jobs();
  void gate_moved() { gate_moved_.notify(); }
  void leave_hub() { hub_writes_.emplace(scope_); }  // calls off the writes to it, as it may well be hanging
  bool idle() const { return std::ranges::all_of(throttles_, &plan::Throttle::idle); }
  WriteLog& log() { return log_; }

 private:
  Task<> run(plan::Job job);
  Task<Result<>> pass_fence(plan::FenceToken token);
  plan::Gate::Answer admit(const plan::FenceToken& token) const;
  plan::Throttle& throttle(rules::Side side) { return throttles_.at(static_cast<std::size_t>(side)); }

  plan::Planner& planner_;
  const plan::Gate& gate_;
  const Informers& clusters_;
  Callbacks callbacks_;
  Signal& finished_;
  Scope scope_;
  std::optional<Scope> hub_writes_;
  std::array<plan::Throttle, 2> throttles_;  // by Side
  std::size_t weight_under_way_ = 0;
  Signal weight_dropped_;
  Signal gate_moved_;
  WriteLog log_;
};

}  // namespace hubtether::engine
