// One run of the simulator: a seed goes in, and a verdict comes out. docs/simulator.md describes the model.
#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>

namespace hubtether::sim {

enum class Invariant { fence, phase, election, deletion, ownership, one_writer, convergence };
inline constexpr std::array<std::string_view, 7> invariant_names{"fence",     "phase",      "election",   "deletion",
                                                                 "ownership", "one-writer", "convergence"};

struct Violation {
  Invariant invariant;
  std::string what;
};

// A safeguard left out of the simulated agent's wiring, to show that the judge notices.
enum class Plant { none, fence, freeze, memory, hold, mass_limit, lease, relist };

// What a batch of runs must have seen for its passing to mean anything.
enum class Event {
  switch_by_newer_claim,
  switch_by_older_claim,
  switch_without_claim,
  superseded_claim_refused,
  freeze,
  search,
  write,
  write_stopped_at_gate,
  repair,
  prune_of_deleted,
  prune_after_hold,
  prune_after_approval,
  release,
  handover,
};
inline constexpr std::array<std::string_view, 14> event_names{"switches by a newer claim",
                                                              "switches by an older claim",
                                                              "switches without a claim",
                                                              "superseded claims refused",
                                                              "freezes",
                                                              "searches",
                                                              "writes",
                                                              "writes stopped at the gate",
                                                              "repairs of drift",
                                                              "prunes of a deleted source",
                                                              "prunes after a hold",
                                                              "prunes after an approval",
                                                              "releases",
                                                              "handovers of the Lease"};
using Tally = std::array<std::uint64_t, event_names.size()>;

struct Outcome {
  std::optional<Violation> violation;
  Tally tally{};
};

// Shares nothing with other calls, so several may run at once.
Outcome simulate(std::uint64_t seed, Plant plant, std::ostream* trace = nullptr);

}  // namespace hubtether::sim
