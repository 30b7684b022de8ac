// The fields that every Kubernetes object has.
#pragma once

#include <string>

#include "hubtether/core/json.h"
#include "hubtether/core/text.h"

namespace hubtether {

inline const std::string& name_of(const Json& object) { return text_at(object, "metadata", "name"); }
inline const std::string& namespace_of(const Json& object) { return text_at(object, "metadata", "namespace"); }
inline const std::string& uid_of(const Json& object) { return text_at(object, "metadata", "uid"); }
inline const std::string& version_of(const Json& object) { return text_at(object, "metadata", "resourceVersion"); }
inline bool is_terminating(const Json& object) { return !at(object, "metadata", "deletionTimestamp").is_null(); }

// Without the metadata that the server changes at each write.
inline Json without_bookkeeping(Json object) {
  for (const char* field : {"managedFields", "resourceVersion", "generation"}) object["metadata"].erase(field);
  return object;
}

// Without that metadata, and without the status.
inline Json content_of(Json object) {
  object.erase("status");
  return without_bookkeeping(std::move(object));
}

// The client sets this key on an object that it could read only in part. Its value says why.
inline constexpr const char* defect_key = "hubtether.io/defect";
inline const std::string& defect_of(const Json& object) { return text_at(object, defect_key); }

// Whether one resourceVersion is known to be later than another of the same cluster and kind.
inline bool is_later(const std::string& version, const std::string& than) {
  const auto one = parse_unsigned(version), other = parse_unsigned(than);
  return one && other && *one > *other;
}

}  // namespace hubtether
