// Writes a value as YAML that every parser reads back alike.
#include <algorithm>

#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"

namespace hubtether {
namespace {

constexpr std::size_t longest_simple_key = 1000;  // a parser looks 1,024 characters ahead for the colon

// Only text that no parser could misread goes without quotes.
std::string scalar_text(const Json& value) {
  const std::string lower = lowercase(text(value));
  const bool plain = !lower.empty() && lower[0] >= 'a' && lower[0] <= 'z' &&
                     lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_./") == std::string::npos &&
                     plain_yaml_scalar(text(value)).is_string();
  return plain ? text(value) : dump_for_yaml(value);
}

bool fits_one_line(const Json& value) {
  return value.is_object() ? value.empty() : std::ranges::none_of(elements(value), &Json::is_structured);
}

// Starts where the line stands. `next_line` is a line end and the indentation.
void emit(std::string& out, const Json& value, const std::string& next_line) {
  const std::string inner_line = next_line + "  ";
  if (value.is_array() && fits_one_line(value)) {
    std::vector<std::string> items;
    for (const Json& item : value) items.push_back(scalar_text(item));
    out += "[" + join(items, ", ") + "]";
    return;
  }
  if (fits_one_line(value)) out += scalar_text(value);
  std::string_view separator;
  for (const Json& item : elements(value)) {
    out.append(separator).append("- ");
    emit(out, item, inner_line);
    separator = next_line;
  }
  for (const auto& [key, member] : members(value)) {
    std::string name = scalar_text(key);
    if (name.size() > longest_simple_key) name.insert(0, "? ").append(next_line);
    out.append(separator).append(name).append(":").append(fits_one_line(member) ? " " : inner_line);
    emit(out, member, inner_line);
    separator = next_line;
  }
}

}  // namespace

std::string to_yaml(const Json& value) {
  std::string out;
  emit(out, value, "\n");
  return out + "\n";
}

}  // namespace hubtether
