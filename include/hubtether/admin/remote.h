// Holds and requests, for workers that can be reached only through a hub. What goes wrong is among the session's
// warnings and errors.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/admin/holds.h"

namespace hubtether::admin {

// With the time that is left now.
using FleetHolds = std::map<std::string, state::HoldListing>;  // by worker; only those that hold something

// The session has read these workers' reports.
Task<FleetHolds> read_fleet_holds(FleetSession& session, std::vector<std::string> workers);

// One worker's part in a command.
struct Errand {
  enum class State { planned, unsent, stored, refused, executed };

  std::string worker;
  std::vector<HoldRow> holds;  // that it names
  Tally tally;
  State state = State::planned;
  std::string request, message;
  std::optional<RequestOutcome> outcome;
};

// For approve and disown: the workers that have some of these holds. The error is a mistake in the selection.
Result<std::vector<Errand>> plan_decisions(FleetSession& session, const FleetHolds& holds, const std::string& type,
                                           const HoldSelection& selection);

struct Order {
  std::string type, duration;
  Duration lifetime{}, timeout{};
};

// Stores the requests, waits for the answers and for their effect, and notes in `errands` what became of each.
Task<> run_errands(FleetSession& session, Order order, std::vector<Errand>& errands);

}  // namespace hubtether::admin
