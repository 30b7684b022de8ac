// Notices that a server was restored from a backup: a version goes backwards. Pure.
#pragma once

#include "hubtether/kube/fingerprint.h"

namespace hubtether::kube {

// The latest write that was seen of one kind. It is small, so that it can outlast a restart.
struct HighWater {
  std::string uid, version;

  void raise(HighWater other) {
    if (version.empty() || is_later(other.version, version)) *this = std::move(other);
  }
};

// For one list of a collection.
class RestoreDetector {
 public:
  // What was known when the list began. `copy` had every change up to `copy_version`, which is empty if there was none.
  RestoreDetector(HighWater high_water, Fingerprint copy, std::string copy_version)
      : high_water_(std::move(high_water)), copy_(std::move(copy)), copy_version_(std::move(copy_version)) {}

  // A restore may raise the server's own version, but it leaves those of the objects as they were.
  void listed(const Json& object) {
    const std::string& version = version_of(object);
    found_ |= uid_of(object) == high_water_.uid && is_later(high_water_.version, version);
    found_ |= is_later(copy_version_, version) && !copy_.has(object);
  }

  bool was_restored(const std::string& list_version) const {
    return found_ || is_later(high_water_.version, list_version) || is_later(copy_version_, list_version);
  }

 private:
  HighWater high_water_;
  Fingerprint copy_;
  std::string copy_version_;
  bool found_ = false;
};

using HighWaters = std::map<std::string, HighWater>;  // by kind

}  // namespace hubtether::kube
