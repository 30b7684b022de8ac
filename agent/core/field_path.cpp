#include "hubtether/core/field_path.h"

#include <utility>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

const Json* step_into(const Json& value, const std::string& step) {
  if (value.is_object()) {
    const auto found = value.find(step);
    return found == value.end() ? nullptr : &*found;
  }
  const auto index = parse_unsigned(step);
  return index && *index < elements(value).size() ? &value[*index] : nullptr;
}

}  // namespace

std::optional<FieldPath> parse_pointer(std::string_view pointer) {
  if (std::ranges::count(pointer, '/') > max_json_depth) return std::nullopt;
  FieldPath path;
  try {
    for (Json::json_pointer rest{std::string(pointer)}; !rest.empty(); rest.pop_back()) path.push_back(rest.back());
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  std::ranges::reverse(path);
  return path;
}

std::string to_pointer(FieldSteps path) {
  Json::json_pointer pointer;
  for (const std::string& step : path) pointer.push_back(step);
  return pointer.to_string();
}

const Json* find_field(const Json& value, FieldSteps path) {
  const Json* found = &value;
  for (const std::string& step : path) found = found != nullptr ? step_into(*found, step) : nullptr;
  return found;
}

Json* find_field(Json& value, FieldSteps path) { return const_cast<Json*>(find_field(std::as_const(value), path)); }

const Json& field_at(const Json& value, FieldSteps path) {
  static const Json none;
  const Json* found = find_field(value, path);
  return found != nullptr ? *found : none;
}

bool set_field(Json& value, FieldSteps path, Json content) {
  if (path.empty()) {
    value = std::move(content);
    return true;
  }
  if (Json* inner = find_field(value, path.first(1))) return set_field(*inner, path.subspan(1), std::move(content));
  Json made;
  const bool is_map = value.is_object() || (value.is_null() && !parse_unsigned(path.front()));
  if (!is_map || !set_field(made, path.subspan(1), std::move(content))) return false;
  value[path.front()] = std::move(made);
  return true;
}

void erase_field(Json& value, FieldSteps path) {
  if (path.empty() || find_field(value, path) == nullptr) return;
  Json& parent = *find_field(value, parent_of(path));
  if (parent.is_object()) {
    parent.erase(path.back());
  } else {
    *find_field(value, path) = nullptr;
  }
}

std::optional<FieldPath> counterpart(FieldSteps path, const Json& in_this, const Json& in_other) {
  FieldPath other_path;
  for (std::size_t depth = 0; depth < path.size(); ++depth) {
    const Json* item = find_field(in_this, path.first(depth + 1));
    const Json::array_t& items = elements(field_at(in_other, other_path));
    other_path.push_back(path[depth]);
    if (item == nullptr || !field_at(in_this, path.first(depth)).is_array()) continue;
    const Json& name = at(*item, "name");
    const Json* in_place = find_field(in_other, other_path);
    if (in_place != nullptr && (name.is_null() || at(*in_place, "name") == name)) continue;
    if (name.is_null()) return std::nullopt;
    const auto same = std::ranges::find_if(items, [&](const Json& other) { return at(other, "name") == name; });
    if (same == items.end()) return std::nullopt;
    other_path.back() = std::to_string(same - items.begin());
  }
  return other_path;
}

}  // namespace hubtether
