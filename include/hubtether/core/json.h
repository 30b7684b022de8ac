// Reading JSON that someone else wrote. No function here throws on a missing field or a wrong type.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "hubtether/core/result.h"

namespace hubtether {

using Json = nlohmann::json;

inline constexpr int max_json_depth = 256;
// The most values in one object from a server. Each takes up to 160 bytes of memory. A dense object of 1.5 MiB, the
// most that etcd stores, has about 180,000.
inline constexpr std::size_t max_object_values = 300'000;

// The error gives a position, never the text, which may be a Secret's.
Result<Json> parse_json(std::string_view text, int max_depth = max_json_depth);

// Counts each value against `values_left`, and fails when that reaches 0.
Result<Json> parse_json_within(std::string_view text, std::size_t max_depth, std::size_t& values_left);

// For text that dump() made.
Json reparse(std::string_view dumped);

// For the places that must survive whatever a server sends. Gives only the exception's number: its text may quote a
// Secret.
Error unexpected_shape(const Json::exception& error);

// Compact, with sorted keys, so equal values give equal text.
std::string dump(const Json& value, int indent = -1);

// JSON that means the same to a YAML parser, which is what reads a server-side apply.
std::string dump_for_yaml(const Json& value);

// The member, or null.
const Json& member(const Json& object, std::string_view key);

// The value at a path of keys, or null.
template <typename... Keys>
const Json& at(const Json& object, const Keys&... keys) {
  const Json* found = &object;
  ((found = &member(*found, keys)), ...);
  return *found;
}

const std::string& text(const Json& value);  // or ""
std::int64_t integer(const Json& value);     // or 0
bool is_true(const Json& value);
const Json::array_t& elements(const Json& value);  // or none
const Json::object_t& members(const Json& value);  // or none

template <typename... Keys>
const std::string& text_at(const Json& object, const Keys&... keys) {
  return text(at(object, keys...));
}

// Null, or an empty map or list: the API server stores none of these.
bool is_blank(const Json& value);

// From every map within the value. The items of a list stay. True if there were any.
bool erase_nulls(Json& value);

// Whether `actual` has every field of `wanted`, with the same value. It may have more fields, but no more list items.
bool contains(const Json& actual, const Json& wanted);

// The smallest JSON merge patch that turns one object into the other; empty when they are equal.
Json merge_diff(const Json& from, const Json& to);

}  // namespace hubtether
