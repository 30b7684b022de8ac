#include "hubtether/holds/held_objects.h"

namespace hubtether::holds {

std::string why_not_disowned(const Entry& entry, const DesiredObject& desired) {
  if (!entry.first.subresource.empty()) return "only a change to it is held, and the object itself stays as it is";
  if (!entry.second.live) return "it does not exist here; delete its source on the hub";
  if (desired.adopt) return "its rule would adopt it again; delete its source on the hub first";
  return "";
}

}  // namespace hubtether::holds
