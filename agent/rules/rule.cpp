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

bool Rule::may_own(const Key& key) const {
  return (any_kind && key.side == Side::worker) ||
         std::ranges::any_of(targets, [&](const WatchSpec& target) { return target.covers(key); });
}

}  // namespace hubtether::rules
