// An object at rest. A tree takes ten times the memory of its text, so it is kept as text: gzipped unless it is small,
// and only once where hubs have the same.
#pragma once

#include <memory>

#include "hubtether/core/json.h"

namespace hubtether::engine {

class PackedObject {
 public:
  // `summary` are JSON pointers to the fields that summary() is to give.
  PackedObject(Json object, const std::vector<std::string>& summary);

  Json summary() const { return reparse(own_); }
  Json unpack() const;
  std::size_t size() const;  // as JSON
  std::size_t hash() const;
  std::size_t copy_hash() const { return copy_hash_; }  // of all but what each hub gives its own

  bool operator==(const PackedObject&) const = default;

 private:
  struct Text;

  std::size_t copy_hash_;
  std::string own_;                     // the summary, and what differs between the copies on two hubs
  std::shared_ptr<const Text> shared_;  // the rest; equal texts are the same object
};

}  // namespace hubtether::engine
