// The fleet commands that write. Each can be run again after an interruption. What goes wrong is among the session's
// warnings and errors.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/claims.h"

namespace hubtether::admin {

struct Enrolled {
  std::vector<std::string> hubs, files;
  std::optional<std::string> follows;
  bool is_misconfigured = false;  // workers would not trust a hub, so nothing was written
};

// All that one worker needs on the hubs, on itself and in `folder`. It fails only for what it was given.
Task<Result<Enrolled>> enroll(FleetSession& session, const config::Config& worker, std::string folder,
                              Duration token_lifetime);

// Returns how many objects went, by cluster.
Task<std::map<std::string, std::size_t>> remove_worker(FleetSession& session, const config::Config& worker);

// By name. None if that hub cannot be promoted.
Task<std::vector<fleet::Move>> plan_promotion(FleetSession& session, std::size_t hub, WorkerChoice choice);
bool passes_preflight(FleetSession& session, std::size_t hub, const std::vector<fleet::Move>& moves, bool force);
// Writes the claims, waits for the workers' reports, and notes in `moves` what became of each.
Task<> promote_fleet(FleetSession& session, std::size_t hub, std::vector<fleet::Move>& moves, Duration timeout);

}  // namespace hubtether::admin
