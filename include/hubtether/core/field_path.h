// Paths into a JSON value. No function here throws on a missing field or a wrong type.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hubtether/core/json.h"

namespace hubtether {

// Keys of maps, and indexes of lists in decimal.
using FieldPath = std::vector<std::string>;
using FieldSteps = std::span<const std::string>;

// From a JSON pointer, such as "/metadata/labels/example.com~1team".
std::optional<FieldPath> parse_pointer(std::string_view pointer);
std::string to_pointer(FieldSteps path);

// The path of a JSON patch operation. Empty if it has none.
inline FieldPath path_in(const Json& step, const char* field = "path") {
  return parse_pointer(text_at(step, field)).value_or(FieldPath());
}

// For a path that is not empty.
inline FieldSteps parent_of(FieldSteps path) { return path.first(path.size() - 1); }

// The value there, or a null pointer.
const Json* find_field(const Json& value, FieldSteps path);
Json* find_field(Json& value, FieldSteps path);

// The value there, or null.
const Json& field_at(const Json& value, FieldSteps path);

// Creates missing maps, but never extends a list. False if the path cannot be reached that way.
bool set_field(Json& value, FieldSteps path, Json content);

// An item of a list becomes null, so that the others keep their indexes.
void erase_field(Json& value, FieldSteps path);

// The same place in another version of an object, in which named items of lists may have moved. Nothing if an item on
// the way is not there.
std::optional<FieldPath> counterpart(FieldSteps path, const Json& in_this, const Json& in_other);

inline bool is_within(const FieldPath& path, const FieldPath& outer) {
  return path.size() >= outer.size() && std::equal(outer.begin(), outer.end(), path.begin());
}

}  // namespace hubtether
