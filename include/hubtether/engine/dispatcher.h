// Takes the planner's jobs through the gate to the applier, as many at once as each cluster will take.
#pragma once

#include <list>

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
    std::function<void()> finished;  // a job
  };

  Dispatcher(plan::Planner& planner, const plan::Gate& gate, const Informers& clusters, int concurrency,
             Callbacks callbacks, Scope& parent);

  void start_jobs();
  void gate_moved() { gate_moved_.notify(); }
  void leave_hub() { hub_writes_.emplace(scope_); }  // calls off the writes to it, as it may well be hanging
  bool idle() const { return std::ranges::all_of(throttles_, &plan::Throttle::idle); }
  WriteLog& log() { return log_; }

 private:
  bool fits(const plan::Job& job, std::size_t weight) const;
  void start(plan::Job job, std::size_t weight);
  Task<> run(plan::Job job, std::size_t weight);
  void finish(const plan::Job& job, const plan::JobResult& result);
  Task<Result<>> pass_fence(plan::FenceToken token);
  plan::Gate::Answer admit(const plan::FenceToken& token) const;
  plan::Throttle& throttle(rules::Side side) { return throttles_.at(static_cast<std::size_t>(side)); }

  plan::Planner& planner_;
  const plan::Gate& gate_;
  const Informers& clusters_;
  Callbacks callbacks_;
  Scope scope_;
  std::optional<Scope> hub_writes_;
  std::array<plan::Throttle, 2> throttles_;  // by Side
  struct Weighed {
    plan::Job job;
    std::size_t weight;
  };
  std::list<Weighed> too_heavy_;                   // for now. They take no room from other jobs
  std::array<std::size_t, 2> weight_under_way_{};  // of first tries, and of retries, which may hang again
  Signal gate_moved_;
  WriteLog log_;
};

}  // namespace hubtether::engine
