// One write, as the planner hands it out, and how it went.
#pragma once

#include "hubtether/plan/gate.h"
#include "hubtether/table/object_table.h"

namespace hubtether::plan {

using apply::DesiredObject, apply::DesiredPtr, apply::LiveObject;
using rules::Key, rules::Mode, rules::Side;
using table::Entry, table::HubDesired, table::ObjectState, table::Orphan;

enum class Action {
  write,
  remark,  // change only the marks that no content goes with
  rekey,   // replace the plain hashes in its marks by keyed ones
  prune,
  disown,
};

struct Job {
  Key key;
  Action action = Action::write;
  FenceToken fence;
  std::uint64_t term = 0;  // moves at a switch, and whenever the hub starts afresh
  Sequence started = 0;
  std::size_t rule = 0;
  std::string api_version;
  DesiredPtr desired;              // write, remark
  std::optional<LiveObject> live;  // as last seen
  int failures = 0;                // in a row, before this attempt
  bool read_first = false;         // `live` is not enough to go by
  bool repairs = false;            // the object once had this very content
  bool may_recreate = false;       // if an immutable field has changed
  bool has_run = false;            // a Job with this content was created before, and must not be again
  bool spares_claims = false;      // prune: it is not deleted if it owns a volume claim
  std::string rival;               // repairs: who changed the object
  apply::Lineage replaced;         // write: goes on the object
  Digest patched;                  // patch: the object's content after it was last patched
};

struct JobResult {
  Result<> outcome;
  Json object;  // as last seen, if it was; the desired state, when the outcome of a write is good
  bool wrote = false;
  bool absent = false;
  bool created = false, recreated = false;
  bool owns_claims = false;                 // and so was not pruned
  std::vector<std::string> warnings;        // the API server's, about what was written
  Duration pause{};                         // that the server asked of this kind
  std::vector<std::string> unknown_fields;  // that the server does not know, and that were left out
};

inline constexpr std::string_view not_ours = "it exists and is not the agent's; remove it, or set adopt: true";

}  // namespace hubtether::plan
