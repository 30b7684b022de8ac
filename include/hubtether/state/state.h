// What the agent stores on the worker, in one ConfigMap. agent/state/README.md describes the format.
#pragma once

#include <deque>

#include "hubtether/core/request_outcome.h"
#include "hubtether/election/election.h"
#include "hubtether/holds/rollback_guard.h"
#include "hubtether/kube/restore_detector.h"
#include "hubtether/rules/inputs.h"
#include "hubtether/state/hold_listing.h"
#include "hubtether/table/inventory_scope.h"

namespace hubtether::state {

struct Pin {
  std::string hub;
  WallTime until;
};

struct Switch {
  WallTime at;
  std::string from, to, reason;
};

struct State {
  static constexpr int format_version = 2;
  static constexpr std::size_t max_switches = 10, max_answers = 50;
  // What fits into a ConfigMap. Past the first limit only the objects to be disowned are stored, up to the second.
  static constexpr std::size_t max_holds = 30'000, max_disowned = 50'000;
  static constexpr std::size_t max_behind = 10'000;   // past that, the hub counts as behind on every object
  static constexpr std::size_t max_size = 1'000'000;  // the rollback guard gets what the rest leaves of this

  struct Serving {
    std::string hub;
    rules::Inputs::Term term;
    kube::HighWaters high_waters;
  };

  election::Memory memory;
  std::optional<Serving> serving;  // differs from the followed hub only under a pin
  std::optional<Pin> pin;
  std::optional<WallTime> paused_until, frozen_since;
  std::deque<Switch> switches;           // oldest first
  std::map<std::string, Json> requests;  // the outcome of each finished request, by uid
  std::vector<RequestAnswer> answers;    // to the requests on hubs, oldest request first
  holds::Ledger ledger;
  table::Kinds kinds;
  std::vector<holds::ObjectId> job_runs;  // as holds::JobRuns has them
  table::InventoryScope places;
  holds::GuardMemory guard;
  HoldListing listing;  // stored under a key of its own
};

// Ids are stored in hex, and run together.
inline constexpr std::size_t id_digits = 16;
std::string id_text(holds::ObjectId id);
std::optional<std::vector<holds::ObjectId>> parse_ids(std::string_view joined);
template <typename Ids>
std::string join_ids(const Ids& ids) {
  std::string joined;
  for (const holds::ObjectId id : ids) joined += id_text(id);
  return joined;
}

Json to_json(const Switch& change);
std::string encode(const State& state);
Result<State> decode(std::string_view stored);

// The state names hubs as the config did when it was stored. This gives them their present names, so that renaming a
// hub changes nothing else.
void adopt_hub_names(State& state, const election::Settings& settings);

}  // namespace hubtether::state
