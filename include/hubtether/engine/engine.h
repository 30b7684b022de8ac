// Runs the planner against real clusters: feeds it from watches, and carries out its jobs through the gate.
#pragma once

#include "hubtether/kube/client.h"
#include "hubtether/plan/planner.h"

namespace hubtether::engine {
using namespace plan;

rules::HubAccess access_of(const kube::Credentials& credentials);

// Must outlive the tasks of `parent`; so must everything that it is given.
class Engine {
 public:
  struct Settings {
    std::string agent;
    Pruner::Settings prune;
    int concurrency = 8;
    Duration hub_retry = 100ms;
  };
  struct Hub {
    std::string name;
    kube::Client* client;
  };
  struct Callbacks {
    // Wants a read of the hub's record that starts after the tick.
    std::function<void(std::size_t hub, Sequence after)> read_record = [](std::size_t, Sequence) {};
    // Called before any write that the latest planning led to, so that new holds and kinds can shut the gate.
    std::function<void()> planned = [] {};
    std::function<void(const std::string& method)> written = [](const std::string&) {};
  };

  Engine(const std::vector<rules::Rule>& rules, Settings settings, const std::vector<Hub>& hubs, kube::Client& worker,
         Gate& gate, Ledger ledger, Kinds kinds, Callbacks callbacks, Scope& parent);
  ~Engine();

  void set_record(std::size_t hub, Json record);  // null when it is gone
  void follow(std::size_t hub, std::optional<rules::Inputs::Tenure> tenure);
  const Json& record(std::size_t hub) const;
  void gate_moved();

  // Waits for the writes in flight. Shut the gate first.
  Task<> drain(Duration timeout);

  Planner& planner();
  const Kinds& kinds() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hubtether::engine
