// Where on the worker the rules write. That is stored, so that the objects of a rule which has left the config, or now
// writes elsewhere, are still found. Pure.
#pragma once

#include "hubtether/table/view.h"

namespace hubtether::table {

struct Location {
  std::string api_version, kind;  // both "*" for a rule of any kind
  std::string ns;                 // empty for all

  auto operator<=>(const Location&) const = default;
};
using InventoryScope = std::set<Location>;

// The rule that takes the agent's objects which no other rule can own. It wants nothing, and watches the stored places
// that `rules` no longer cover.
rules::Rule leftovers_rule(const std::vector<rules::Rule>& rules, InventoryScope stored, const Kinds& kinds,
                           const apply::Owner& owner);

// Those of the rules, less the former ones that have turned out to be empty or out of reach.
InventoryScope scope_in_use(const View& view);

}  // namespace hubtether::table
