#include "hubtether/core/json.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether {

Error unexpected_shape(const Json::exception& error) {
  return {"an object has an unexpected shape (JSON error " + std::to_string(error.id) + ")"};
}

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

// YAML refuses some characters and folds others as line breaks. It also refuses the surrogate pairs that escaping
// everything would give, so only these are escaped.
std::string dump_for_yaml(const Json& value) {
  const std::string plain = dump(value);
  std::string safe;
  safe.reserve(plain.size());
  for (std::string_view rest = plain; !rest.empty();) {
    const auto ascii = std::ranges::find_if(rest, [](unsigned char c) { return c >= 0x7F; }) - rest.begin();
    safe += rest.substr(0, ascii);
    const Character next = first_character(rest.substr(ascii));
    const std::uint32_t code = next.code.value_or(0);
    const bool troublesome = (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029 || code == 0xFEFF ||
                             code == 0xFFFE || code == 0xFFFF;
    safe += troublesome ? fmt::format("\\u{:04x}", code) : next.bytes;
    rest.remove_prefix(ascii + next.bytes.size());
  }
  return safe;
}

const Json& member(const Json& object, std::string_view key) {
  static const Json none;
  const auto& fields = members(object);
  const auto found = fields.find(key);
  return found == fields.end() ? none : found->second;
}

const std::string& text(const Json& value) {
  static const std::string none;
  return value.is_string() ? value.get_ref<const std::string&>() : none;
}

std::int64_t integer(const Json& value) { return value.is_number_integer() ? value.get<std::int64_t>() : 0; }

bool is_true(const Json& value) { return value.is_boolean() && value.get<bool>(); }

const Json::array_t& elements(const Json& value) {
  static const Json::array_t none;
  return value.is_array() ? value.get_ref<const Json::array_t&>() : none;
}

const Json::object_t& members(const Json& value) {
  static const Json::object_t none;
  return value.is_object() ? value.get_ref<const Json::object_t&>() : none;
}

bool is_blank(const Json& value) { return value.empty(); }

bool erase_nulls(Json& value) {
  if (!value.is_structured()) return false;
  const auto is_null = [](const auto& field) { return field.second.is_null(); };
  bool erased = value.is_object() && std::erase_if(value.get_ref<Json::object_t&>(), is_null) > 0;
  for (Json& inner : value) erased |= erase_nulls(inner);
  return erased;
}

bool contains(const Json& actual, const Json& wanted) {
  if (wanted.is_null()) return true;
  if (wanted.is_object()) {
    return std::ranges::all_of(members(wanted),
                               [&](const auto& field) { return contains(member(actual, field.first), field.second); });
  }
  if (wanted.is_array()) return std::ranges::equal(elements(actual), elements(wanted), contains);
  return actual == wanted;
}

Json merge_diff(const Json& from, const Json& to) {
  Json patch = Json::object();
  for (const auto& [key, value] : members(from)) {
    if (!value.is_null() && member(to, key).is_null()) patch[key] = nullptr;
  }
  for (const auto& [key, value] : members(to)) {
    const Json& before = member(from, key);
    if (value.is_null() || value == before) continue;
    if (!before.is_object() || !value.is_object()) {
      patch[key] = value;
    } else if (Json inner = merge_diff(before, value); !inner.empty()) {
      patch[key] = std::move(inner);
    }
  }
  return patch;
}

}  // namespace hubtether
