// Strict reading of stored fields, as one taken for absent would be a claim or a hold forgotten. A mismatch throws.
#pragma once

#include "hubtether/state/state.h"

namespace hubtether::state {

struct Malformed {};

inline const Json& expect(const Json& object, std::string_view key, bool (Json::*is_right)() const noexcept) {
  const Json& value = at(object, key);
  if (!(value.*is_right)()) throw Malformed{};
  return value;
}

inline const std::string& string_in(const Json& object, const char* key) {
  return text(expect(object, key, &Json::is_string));
}
inline bool flag_in(const Json& object, const char* key) { return is_true(expect(object, key, &Json::is_boolean)); }
inline std::int64_t count_in(const Json& object, const char* key) {
  return integer(expect(object, key, &Json::is_number_unsigned));
}
inline const Json::array_t& list_in(const Json& object, const char* key) {
  return elements(expect(object, key, &Json::is_array));
}
inline const Json::object_t& map_in(const Json& object, const char* key) {
  return members(expect(object, key, &Json::is_object));
}

inline WallTime time_in(const Json& object, const char* key) {
  const auto instant = parse_time(string_in(object, key));
  if (!instant) throw Malformed{};
  return *instant;
}

inline std::vector<holds::ObjectId> ids_in(const Json& object, const char* key) {
  auto ids = parse_ids(string_in(object, key));
  if (!ids) throw Malformed{};
  return std::move(*ids);
}

// holds_codec.cpp
Json encode_ledger(const holds::Ledger& ledger);
holds::Ledger decode_ledger(const Json& json);
// What does not fit into `room` bytes is left out.
Json encode_guard(const holds::GuardMemory& guard, std::size_t room);
holds::GuardMemory decode_guard(const Json& json);

// migrations.cpp
Json migrate_from_format_1(Json state);

}  // namespace hubtether::state
