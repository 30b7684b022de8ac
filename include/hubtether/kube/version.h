#pragma once

#include <string>

#include "hubtether/core/text.h"

namespace hubtether::kube {

// Whether one resourceVersion is known to be later than another of the same cluster and kind.
inline bool is_later(const std::string& version, const std::string& than) {
  const auto one = parse_unsigned(version), other = parse_unsigned(than);
  return one && other && *one > *other;
}

}  // namespace hubtether::kube
