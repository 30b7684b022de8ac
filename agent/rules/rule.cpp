#include "hubtether/rules/rule.h"

#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {

std::string Key::str() const {
  return kind + (group.empty() ? "" : "." + group) + " " + (ns.empty() ? "" : ns + "/") + name;
}

Key key_of(Side side, const Json& object) {
  return {side, group_of(text_at(object, "apiVersion")), text_at(object, "kind"), namespace_of(object),
          name_of(object)};
}

bool WatchSpec::covers(const Key& key) const {
  return side == key.side && kind == key.kind && (ns.empty() || key.ns.empty() || ns == key.ns) &&
         group_of(api_version) == key.group;
}

void Policy::add(const Policy& other) {
  recreate |= other.recreate;
  ignore.insert(ignore.end(), other.ignore.begin(), other.ignore.end());
  std::ranges::sort(ignore);
  ignore.erase(std::unique(ignore.begin(), ignore.end()), ignore.end());
}

bool outranks(const Desired& one, const Desired& other) {
  if (one.layer != other.layer) return one.layer > other.layer;
  return one.layer == 0 ? one.source < other.source : one.source > other.source;
}

bool Rule::may_own_any_kind_in(Side side, const std::string& ns) const {
  return any_kind && side == Side::worker && (namespaces.empty() || std::ranges::count(namespaces, ns) > 0);
}

bool Rule::may_own(const Key& key) const {
  return may_own_any_kind_in(key.side, key.ns) ||
         std::ranges::any_of(targets, [&](const WatchSpec& target) { return target.covers(key); });
}

}  // namespace hubtether::rules
