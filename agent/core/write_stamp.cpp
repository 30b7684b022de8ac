#include "hubtether/core/write_stamp.h"

#include <algorithm>

#include "hubtether/core/object.h"

namespace hubtether {
namespace {

const Json::array_t& managers(const Json& object) { return elements(at(object, "metadata", "managedFields")); }

std::int64_t seconds_of(const Json& manager) {
  return parse_time(text_at(manager, "time")).value_or(WallTime{}).seconds;
}

std::int64_t numeric_version(const Json& object) {
  return static_cast<std::int64_t>(parse_unsigned(version_of(object)).value_or(0));
}

bool has_content(const Json& fields) {
  return std::ranges::any_of(members(fields), [](const auto& field) {
    if (field.first != "f:metadata") return field.first != "f:status";
    return field.second.contains("f:labels") || field.second.contains("f:annotations");
  });
}

bool has_field(const Json& fields, std::string_view suffix) {
  return std::ranges::any_of(members(fields), [&](const auto& field) {
    return field.first.ends_with(suffix) || has_field(field.second, suffix);
  });
}

}  // namespace

LastEdit last_edit_of(const Json& object) {
  if (const auto& kept = elements(at(object, last_edit_key)); kept.size() == 3) {
    return {{integer(kept[0]), integer(kept[1])}, is_true(kept[2])};
  }
  std::int64_t edited = 0, touched = 0;
  for (const Json& manager : managers(object)) {
    std::int64_t& last = has_content(at(manager, "fieldsV1")) ? edited : touched;
    last = std::max(last, seconds_of(manager));
  }
  return {{numeric_version(object), edited}, touched > edited};
}

void keep_last_edit(Json& object, const LastEdit& edit) {
  object[last_edit_key] = {edit.stamp.version, edit.stamp.seconds, edit.touched_since};
}

WriteStamp last_write_of(const Json& object, std::string_view suffix) {
  std::int64_t seconds = 0;
  for (const Json& manager : managers(object)) {
    if (has_field(at(manager, "fieldsV1"), suffix)) seconds = std::max(seconds, seconds_of(manager));
  }
  return {numeric_version(object), seconds > 0 ? seconds : WriteStamp::latest};
}

}  // namespace hubtether
