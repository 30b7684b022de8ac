// A hash of the names and resourceVersions of a set of objects, independent of their order.
#pragma once

#include <unordered_map>

#include "hubtether/core/object.h"

namespace hubtether::kube {

class Fingerprint {
 public:
  // The fingerprint of one object. That of a set is the sum of these.
  static std::uint64_t of(const Json& object) {
    return std::hash<std::string>()(path_of(object) + " " + uid_of(object) + " " + version_of(object));
  }

  void set(const Json& object) {
    std::uint64_t& version = versions_[hash_of_name(object)];
    sum_ -= version;
    version = of(object);
    sum_ += version;
  }

  void erase(const Json& object) {
    if (const auto entry = versions_.extract(hash_of_name(object))) sum_ -= entry.mapped();
  }

  bool has(const Json& object) const {
    const auto found = versions_.find(hash_of_name(object));
    return found != versions_.end() && found->second == of(object);
  }

  std::uint64_t value() const { return sum_; }

 private:
  static std::string path_of(const Json& object) { return namespace_of(object) + "/" + name_of(object); }
  static std::uint64_t hash_of_name(const Json& object) { return std::hash<std::string>()(path_of(object)); }

  std::unordered_map<std::uint64_t, std::uint64_t> versions_;  // by the hash of the name
  std::uint64_t sum_ = 0;
};

}  // namespace hubtether::kube
