// `fleet sync`, once or as a service. What goes wrong is among the session's warnings and errors.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/copy_rules.h"

namespace hubtether::admin {

struct SyncOptions {
  std::size_t hub = 0;
  WorkerChoice choice;
  std::string fleet_file;  // beside which it saves
  Duration timeout{};
};

struct SyncOutcome {
  std::vector<fleet::CopyStep> steps;
  std::size_t written = 0;
  std::string saved_in;
};

// What the service would leave alone, and the command saves before it overwrites or deletes it.
inline bool is_saved_first(const fleet::CopyStep& step) {
  return step.obstacle == fleet::CopyObstacle::unknown || step.obstacle == fleet::CopyObstacle::mass;
}
inline bool can_be_taken(const fleet::CopyStep& step) {
  return step.obstacle == fleet::CopyObstacle::none || is_saved_first(step);
}

// `agree` is shown the steps, unless there are none.
Task<SyncOutcome> sync_once(FleetSession& session, SyncOptions options,
                            std::function<bool(const std::vector<fleet::CopyStep>&)> agree);

// Until a signal. It fails only if it cannot listen.
Task<Result<>> keep_in_step(FleetSession& session, std::optional<HostPort> listen);

}  // namespace hubtether::admin
