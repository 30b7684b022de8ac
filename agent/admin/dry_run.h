// The agent's own engine, run behind a gate that never opens, to be asked what it would do. It starts from the stored
// state, so it finds the holds that the agent would.
#pragma once

#include "hubtether/admin/session.h"
#include "hubtether/engine/engine.h"
#include "hubtether/report/forecast.h"

namespace hubtether::admin {

class DryRun {
 public:
  // It follows the first of `hubs`, as after a switch if the agent follows another. The session must have a worker.
  DryRun(Session& session, std::vector<std::size_t> hubs);

  // Returns once every list has ended. The rest may be used only after a success.
  Task<Result<>> run();

  engine::Engine& engine() { return *engine_; }
  const plan::View& view() { return engine_->planner().view(); }
  struct Errors {
    std::vector<std::string> of_rules, of_objects;
  };
  Errors errors();  // on the first hub

 private:
  bool has_every_list();

  Session& session_;
  const config::Config& config_ = session_.config;
  const std::vector<rules::Rule> rules_ = config_.build_rules();
  std::vector<std::size_t> hubs_;
  Scope scope_;
  plan::Gate shut_;
  Signal listed_;
  std::optional<engine::Engine> engine_;
};

}  // namespace hubtether::admin
