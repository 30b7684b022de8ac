// Runs the planner against real clusters: rule runners and target watches feed it, and the dispatcher carries out its
// jobs.
#pragma once

#include <deque>

#include "hubtether/engine/archive.h"
#include "hubtether/engine/dispatcher.h"

namespace hubtether::engine {

// Must outlive the tasks of `parent`; so must everything that it is given.
class Engine {
 public:
  struct Settings {
    apply::Owner owner;
    plan::Planner::Settings holds;
    int concurrency = 8;
    Duration hub_retry = 100ms;
  };
  struct Callbacks {
    // Wants a read of the hub's record that starts after `after`.
    std::function<void(std::size_t hub, Sequence after)> read_record = [](std::size_t, Sequence) {};
    // Called before any write that the latest planning led to, so that new holds and kinds can shut the gate.
    std::function<void()> planned = [] {};
    std::function<void(std::size_t hub)> restored = [](std::size_t) {};  // from a backup
    std::function<void()> rendered = [] {};
    std::function<void(const std::string& method)> written = [](const std::string&) {};
  };

  Engine(const std::vector<rules::Rule>& rules, const Settings& settings, const std::vector<kube::Client*>& hubs,
         kube::Client& worker, plan::Gate& gate, plan::Planner::Memory memory, table::Kinds kinds, Callbacks callbacks,
         Scope& parent);

  // The answer to a read that started at `read_at`; null when the record is gone.
  void set_record(std::size_t hub, Json record, Sequence read_at);
  const Json& record(std::size_t hub) const { return hubs_[hub].record; }
  void follow(std::size_t hub, const std::string& name, std::optional<rules::Inputs::Term> term);
  void gate_moved();

  // Waits for the writes in flight, and plans once more. Shut the gate first.
  Task<> drain(Duration timeout);

  Informers& informers() { return informers_; }
  Archive& archive() { return archive_; }
  plan::Planner& planner() { return planner_; }
  const table::Kinds& kinds() const { return targets_.kinds(); }

 private:
  void wake();
  Task<> run();
  MonoTime plan_once(MonoTime now);
  void request_proofs(std::size_t hub);

  Callbacks callbacks_;
  Scope scope_;
  MonoTime head_start_until_;  // of a switch's writes
  bool was_woken_ = false;
  Signal work_;  // there may be something to render or to write
  plan::Planner planner_;
  Informers informers_;
  SourceCaches source_caches_;
  Targets targets_;
  std::deque<HubFacts> hubs_;
  Archive::Runners runners_;
  Archive archive_;
  Dispatcher dispatcher_;
};

}  // namespace hubtether::engine
