// The objects on which a hub has missed a change that the worker got. Pure.
#pragma once

#include "hubtether/report/report.h"

namespace hubtether::report {

struct Missed {
  const Entry* entry = nullptr;     // null for a patch of which only the stored state knows
  std::optional<std::size_t> rule;  // nothing for a patch that no hub has
  bool is_held =
      false;  // or would be. Else nothing shows it: the object is kept, is a patch, or is the same in both revisions
};

// By holds::key_id(). It passes over every object.
std::map<holds::ObjectId, Missed> missed_by(const View& view, std::size_t hub);

}  // namespace hubtether::report
