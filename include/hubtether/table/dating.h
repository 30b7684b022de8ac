// When a hub came to want a content, as far as the rollback guard can tell. Pure.
#pragma once

#include "hubtether/apply/ownership.h"

namespace hubtether::table {

using apply::DesiredObject;

struct Dating {
  std::uint64_t edition = 0;  // of its source
  WriteStamp edited;          // when the hub stored that edition
  std::uint32_t parts = 0;
  bool seen_to_change = false;  // this process saw the edition before, too
  bool is_undated = false;      // it changed on the followed hub, by something that has no stamp

  // Moves to the write that last changed the source, or the content. False if neither has changed.
  bool update(const DesiredObject* before, const DesiredObject& desired, bool watched, bool followed);
};

}  // namespace hubtether::table
