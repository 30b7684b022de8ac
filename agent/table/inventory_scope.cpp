#include "hubtether/table/inventory_scope.h"

#include <algorithm>

#include "hubtether/core/names.h"

namespace hubtether::table {
namespace {

constexpr const char* any = "*";

void add_places_of(const rules::Rule& rule, InventoryScope& places) {
  for (const rules::WatchSpec& target : rule.targets) {
    if (target.side == Side::worker) places.insert({target.api_version, target.kind, target.ns});
  }
  if (rule.any_kind && rule.namespaces.empty()) places.insert({any, any, ""});
  for (const std::string& ns : rule.namespaces) places.insert({any, any, ns});
}

bool is_covered(const Location& place, const InventoryScope& present, const Kinds& kinds) {
  return std::ranges::any_of(present, [&](const Location& other) {
    const bool same_kind = other.kind == place.kind && group_of(other.api_version) == group_of(place.api_version);
    const bool among_any = other.kind == any && kinds.contains({place.api_version, place.kind});
    return (same_kind || among_any) && (other.ns.empty() || other.ns == place.ns);
  });
}

bool may_have_leftovers(const View& view, std::size_t rule, const rules::WatchSpec& target) {
  const auto cache = view.caches.targets().find(target);
  if (cache == view.caches.targets().end()) return true;
  const CacheState& state = cache->second.state;
  if (!state.whole()) return !state.not_served() && state.phase != CacheState::Phase::forbidden;
  return std::ranges::any_of(view.objects.entries(), [&](const Entry& entry) {
    return target.covers(entry.first) && rule_of(view, entry) == rule && !entry.second.live->keep;
  });
}

}  // namespace

rules::Rule leftovers_rule(const std::vector<rules::Rule>& rules, InventoryScope stored, const Kinds& kinds,
                           const apply::Owner& owner) {
  InventoryScope present;
  for (const rules::Rule& rule : rules) add_places_of(rule, present);
  // A state from before places were stored still knows the kinds.
  if (stored.empty() && std::ranges::none_of(rules, &rules::Rule::any_kind)) stored.insert({any, any, ""});
  InventoryScope former;
  for (const Location& place : stored) {
    if (place.kind != any) {
      former.insert(place);
      continue;
    }
    for (const auto& [api_version, kind] : kinds) former.insert({api_version, kind, place.ns});
  }

  rules::Rule rule{.name = "(leftovers)",
                   .render = [](rules::Inputs&) { return rules::Rendering(); },
                   .syncs_objects = false,
                   .takes_leftovers = true};
  for (const Location& place : former) {
    if (is_covered(place, present, kinds)) continue;
    rule.targets.push_back({Side::worker, place.api_version, place.kind, place.ns, owner.selector(Side::worker)});
  }
  return rule;
}

InventoryScope scope_in_use(const View& view) {
  InventoryScope places;
  for (std::size_t rule = 0; rule < view.rules.size(); ++rule) {
    if (!view.rules[rule].takes_leftovers) {
      add_places_of(view.rules[rule], places);
      continue;
    }
    for (const rules::WatchSpec& target : view.rules[rule].targets) {
      if (may_have_leftovers(view, rule, target)) places.insert({target.api_version, target.kind, target.ns});
    }
  }
  return places;
}

}  // namespace hubtether::table
