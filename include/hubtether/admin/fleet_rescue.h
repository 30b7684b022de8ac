// `fleet rescue`. What goes wrong is among the session's warnings and errors.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/rescue.h"

namespace hubtether::admin {

struct RescuePlan {
  struct Loss {
    std::string worker;
    rules::Loss what;
  };

  std::vector<fleet::Restoration> sources;  // also those that are refused
  std::vector<Loss> losses;
  std::vector<std::string> answered;
  std::string saved_in;
};

// Has the workers hand in what `hub` has missed, and judges it. Nothing that was handed in stays on a hub.
Task<RescuePlan> plan_rescue(FleetSession& session, std::size_t hub, std::vector<std::string> workers,
                             std::set<std::string> trusted, Duration timeout);

// Writes the sources, and waits a moment for the workers' holds to end. What it deletes is saved beside `fleet_file`.
Task<> restore(FleetSession& session, std::size_t hub, RescuePlan& plan, std::string fleet_file, Duration timeout);

}  // namespace hubtether::admin
