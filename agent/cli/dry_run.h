// The agent's own engine, run behind a gate that never opens, to be asked what it would do. It starts from the stored
// state, so it finds the holds that the agent would.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/engine/engine.h"
#include "hubtether/report/forecast.h"

namespace hubtether::cli {

class DryRun {
 public:
  struct Hub {
    std::string name;
    kube::Client* client;
  };

  // It follows the first hub, as after a switch if the agent follows another. All that it is given must outlive it.
  DryRun(const config::Config& config, std::vector<Hub> hubs, kube::Client& worker, Scope& parent);

  // Returns once every list has ended. The rest may be used only after a success.
  Task<Result<>> run();

  const plan::View& view() { return engine_->planner().view(); }
  // On the first hub.
  std::vector<std::string> rule_errors();
  std::vector<std::string> object_errors();

 private:
  bool has_every_list();

  const config::Config& config_;
  const std::vector<rules::Rule> rules_;
  std::vector<Hub> hubs_;
  kube::Client& worker_;
  Scope scope_;
  plan::Gate shut_;
  Signal listed_;
  std::optional<engine::Engine> engine_;
};

}  // namespace hubtether::cli
