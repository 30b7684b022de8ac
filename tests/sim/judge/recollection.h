// What the election may remember, and how the hubs' answers may change that. These are the design's rules 3 and 5,
// written as permissions: they say when a switch is allowed, never that it must happen.
#pragma once

#include "outcome.h"
#include "world/objects.h"

namespace hubtether::sim {

// The latest read of one hub's record.
struct Reading {
  std::optional<Record> record;
  bool answered = false;  // with the record, or that it is gone
  bool in_doubt = false;  // a discovery has failed since, which the agent may count as a failed read
  Serial started = 0;     // no later than the agent began the read
  Serial first_seen = 0;  // when a read first showed this

  bool is_candidate(HubId hub) const { return record && !record->complete() && record->names(hub); }
};
using Readings = ByHub<Reading>;

// What an agent has been told and has no excuse to forget.
struct Recollection {
  struct OfHub {
    std::optional<Claim> claim;  // the last one read
    bool weighed = false;        // that claim is no longer new
    std::optional<HubId> conceded_to;
    Serial complete = 0;  // when it was shown to be …/complete; 0 once it has been read as anything else

    bool operator==(const OfHub&) const = default;
  };

  std::optional<HubId> followed;
  std::optional<Claim> followed_claim;
  std::optional<Event> switched_by;
  ByHub<OfHub> hubs;

  bool has_conceded(HubId hub) const {
    const auto& to = hubs.at(hub).conceded_to;
    return to && hubs.at(*to).complete == 0;
  }
  bool operator==(const Recollection&) const = default;
};

// The agent shows a decision only once it is stored, so the judge cannot know which one it has made in the meantime.
// It keeps every recollection that is possible, and drops those that the agent's status or writes rule out.
using Recollections = std::vector<Recollection>;

void add(Recollections& possible, const Recollection& one);

// After an election with these readings: each recollection stays with its hub, or switches if it may.
Recollections successors(const Recollections& possible, const Readings& readings);

}  // namespace hubtether::sim
