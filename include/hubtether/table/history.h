// What the rollback guard knows of one object while the agent runs. The table keeps it beside the object, and notes the
// changes that would else be gone before the guard looks.
#pragma once

#include <bitset>

#include "hubtether/apply/ownership.h"

namespace hubtether::table {

using HubSet = std::bitset<32>;  // by index; the config allows no more hubs

// A content that a hub wanted, and has replaced or deleted.
struct Departure {
  std::size_t hub;
  apply::Content content;
  bool watched;  // and not learnt from a list, or outranked by another source
};

struct History {
  std::unique_ptr<std::vector<Departure>> departures;  // since the guard last looked, oldest first
  // What a list last showed the followed hub to want. If the worker has something else, changes may have been missed.
  std::optional<apply::ContentId> listed = apply::no_content;

  // The rest is the guard's own.
  bool is_loaded = false;
  apply::Content content;        // the worker's. Drift does not change it. Its essence is unknown until a hub wants it
  rules::Revision revision = 0;  // the one under which the followed hub last wanted that content, if that was seen
  bool is_marked = false;        // the object's own marks say so
  std::shared_ptr<const apply::LiveObject::Details> marks;  // as last seen, in case drift removes them
  std::optional<apply::ContentId> sent;                     // on behalf of the followed hub; none for a prune
  std::uint64_t hold = 0;                                   // its id in the ledger, while older content is held
  bool was_pruned = false;
  bool was_left = false;  // the followed hub has wanted something else since the worker got its content

  // These start afresh with the hubs.
  bool caught_up = false;     // the followed hub has
  bool is_current = false;    // the followed hub's copy was known to be current when the guard last looked
  bool was_compared = false;  // the followed hub has wanted the worker's content, or been held
  HubSet caught_up_as_standby;

  HubSet behind_gap;  // the standbys that have yet to want what the worker got from a list
};

}  // namespace hubtether::table
