// What a run comes to: the first invariant that broke, if one did, and a count of what happened.
#pragma once

#include <array>
#include <optional>

#include "timeline.h"

namespace hubtether::sim {

// What the story of a seed is about: the sources of every rule, or applications that are shipped as revisions.
enum class Genre { sources, rollouts };

enum class Invariant {
  fence,
  phase,
  election,
  deletion,
  proof,
  rollback,
  wrong_hold,
  selection,
  revision,
  ownership,
  one_writer,
  convergence,
  status,
  health
};
inline constexpr std::array invariant_names{"fence",      "phase",       "election",  "deletion", "proof",
                                            "rollback",   "wrong-hold",  "selection", "revision", "ownership",
                                            "one-writer", "convergence", "status",    "health"};
static_assert(invariant_names.size() == static_cast<std::size_t>(Invariant::health) + 1);

struct Violation {
  Invariant invariant;
  std::string what;
};

// What a batch of runs must have seen for its passing to mean anything.
enum class Event {
  switch_by_newer_claim,
  switch_by_older_claim,
  switch_without_claim,
  superseded_claim_refused,
  pin,
  freeze,
  pause,
  search,
  write_sent,
  write_down,
  write_up,
  write_stopped_at_gate,
  repair,
  move,
  prune_of_deleted,
  prune_after_hold,
  prune_after_approval,
  prune_up,
  disowning,
  rollback_held,
  rollback_after_hold,
  rollback_after_approval,
  revert_obeyed,
  hold_checked,
  restore,
  state_lost,
  watch_resumed,
  version_expired,
  list_cut_short,
  throttled,
  reload,
  handover,
  // From here on, in rollouts.
  revision_for_others,
  revision_lacks_value,
  value_applied,
  missed_value_held,
  dropped_by_revision,
  withdrawn_after_hold,
  old_content_as_higher_revision,
  lower_revision_held,
  lower_revision_held_by_marks,
  unseen_revision_held,
  lower_revision_released,
  lower_revision_obeyed,
};
inline constexpr std::array event_names{"switches by a newer claim",
                                        "switches by an older claim",
                                        "switches without a claim",
                                        "superseded claims refused",
                                        "pins followed",
                                        "freezes",
                                        "local pauses",
                                        "searches",
                                        "writes sent, but for the Lease",
                                        "objects written on the worker",
                                        "objects written on a hub",
                                        "writes stopped at the gate",
                                        "repairs of drift",
                                        "objects moved between rules",
                                        "prunes of a deleted source",
                                        "prunes after a hold",
                                        "prunes after an approval",
                                        "prunes on a hub",
                                        "objects disowned",
                                        "rollbacks held",
                                        "rollbacks after a hold",
                                        "rollbacks after an approval",
                                        "reverts obeyed after a switch",
                                        "holds found right",
                                        "hubs restored",
                                        "states lost",
                                        "watches resumed",
                                        "answers of 410 Gone",
                                        "lists that failed on a later page",
                                        "answers of 429",
                                        "reloads",
                                        "handovers of the Lease",
                                        "rests with a higher revision for other workers",
                                        "rests with a revision that lacks its value",
                                        "new values applied",
                                        "values held that a standby missed",
                                        "prunes by a revision",
                                        "prunes of a withdrawn revision after a hold",
                                        "old contents applied as a higher revision after a switch",
                                        "lower revisions held",
                                        "lower revisions held after a lost state",
                                        "lower revisions held that the worker never had",
                                        "lower revisions applied after an approval or a hold",
                                        "lower revisions applied for a hub that had caught up"};
static_assert(event_names.size() == static_cast<std::size_t>(Event::lower_revision_obeyed) + 1);

inline Genre genre_of(Event event) { return event <= Event::handover ? Genre::sources : Genre::rollouts; }

using Tally = std::array<std::uint64_t, event_names.size()>;

struct Outcome {
  std::optional<Violation> violation;
  Tally tally{};

  void count(Event event) { ++tally.at(static_cast<std::size_t>(event)); }
  std::uint64_t total(Event event) const { return tally.at(static_cast<std::size_t>(event)); }

  // Does not throw, as it is often called from inside the agent's coroutines. The run ends after the current event.
  template <typename... Parts>
  void require(bool holds, Invariant invariant, const Parts&... what) {
    if (!holds && !violation) violation = {invariant, sentence(what...)};
  }
};

}  // namespace hubtether::sim
