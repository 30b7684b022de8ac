// Holds by name, for people to read and to decide on. The ledger knows objects only by id. Pure.
#pragma once

#include "hubtether/holds/holds.h"

namespace hubtether::holds {

// What holds have in common. Objects are held in batches, so this is kept once for each.
struct HoldTerms {
  std::string rule;
  std::string action;  // prune, change or create
  std::string reason;  // one word
  std::string why;
  std::optional<std::chrono::seconds> left;  // nothing if no timer ends it
  bool counting = false;
  std::string cannot_disown;  // why not; empty if it can be
  std::string api_version;    // under which the objects can be read

  auto operator<=>(const HoldTerms&) const = default;
};

struct HeldObject {
  ObjectId id = 0;  // of the hold
  std::string name;

  auto operator<=>(const HeldObject&) const = default;
};

using HoldList = std::map<HoldTerms, std::vector<HeldObject>>;

inline constexpr std::string_view leftover_reason = "leftover", in_use_reason = "in-use";
inline constexpr std::string_view being_carried_out = "it is being carried out";  // `why`, if nothing is in the way
inline constexpr std::string_view goes_after = "it is deleted after ";  // `why`, before the name of another object

// Why `disown` cannot end this hold of a rollback; empty if it can.
inline std::string why_not_disowned(const Entry& entry, const DesiredObject& desired) {
  if (!entry.first.subresource.empty()) return "only a change to it is held, and the object itself stays as it is";
  if (!entry.second.live) return "it does not exist here; delete its source on the hub";
  if (desired.adopt) return "its rule would adopt it again; delete its source on the hub first";
  return "";
}

}  // namespace hubtether::holds
