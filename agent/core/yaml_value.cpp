// YAML's scalars, typed as kubectl types them. That is YAML 1.1, in which `on` is true and 0644 is octal.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "hubtether/core/yaml.h"

namespace hubtether {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

template <typename Number, typename... Base>
std::optional<Number> whole_number(std::string_view digits, Base... base) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

std::optional<Json> yaml_number(std::string digits) {
  if (digits.find_first_of("+-.0123456789") != 0) return std::nullopt;
  // After a leading point, an underscore counts only between digits.
  const auto is_stray = [](unsigned char a, unsigned char b) {
    return (a == '_' && std::isdigit(b) == 0) || (b == '_' && std::isdigit(a) == 0);
  };
  if (digits[0] == '.' && (digits.back() == '_' || std::ranges::adjacent_find(digits, is_stray) != digits.end()))
    return std::nullopt;
  std::erase(digits, '_');
  const bool negative = digits.starts_with('-');
  if (negative || digits.starts_with('+')) digits.erase(0, 1);
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;

  const std::string prefix = digits.substr(0, 2);
  const int prefixed_base = is_one_of(prefix, {"0x", "0X"})   ? 16
                            : is_one_of(prefix, {"0o", "0O"}) ? 8
                            : is_one_of(prefix, {"0b", "0B"}) ? 2
                                                              : 0;
  const auto magnitude = prefixed_base != 0 ? whole_number<std::uint64_t>(digits.substr(2), prefixed_base)
                                            : whole_number<std::uint64_t>(digits, digits.starts_with('0') ? 8 : 10);
  if (magnitude && !negative) return Json(*magnitude);
  if (magnitude && *magnitude <= INT64_MAX) return Json(-static_cast<std::int64_t>(*magnitude));

  const auto real = whole_number<double>(digits).value_or(NAN) * (negative ? -1 : 1);
  return std::isfinite(real) ? std::optional(Json(real)) : std::nullopt;
}

// Go writes 1e3 as 1000, and a server then takes it for an integer.
Json as_go_writes(Json number) {
  if (!number.is_number_float()) return number;
  const auto real = number.get<double>();
  return real == std::trunc(real) && std::abs(real) < 0x1p63 ? Json(static_cast<std::int64_t>(real)) : number;
}

// Most tools write y and n without quotes. In a field that can only be a string, they are not booleans.
bool must_be_text(const YamlNode& node, const YamlNode& parent) {
  return is_one_of(node.key, {"name", "namespace", "key"}) ||
         is_one_of(parent.key, {"labels", "annotations", "matchLabels", "data", "stringData", "args", "command"}) ||
         (node.key == "value" && parent.find("name") != nullptr);
}

Json value_within(const YamlNode& node, const YamlNode& parent) {
  if (node.kind == YamlNode::Kind::null) return nullptr;
  if (node.kind == YamlNode::Kind::scalar) {
    const bool is_letter = is_one_of(node.value, {"y", "Y", "n", "N"}) && must_be_text(node, parent);
    return node.quoted || is_letter ? Json(node.value) : plain_yaml_scalar(node.value);
  }
  Json value = node.kind == YamlNode::Kind::map ? Json::object() : Json::array();
  for (const auto& child : node.children) {
    (node.kind == YamlNode::Kind::map ? value[child.key] : value.emplace_back()) = value_within(child, node);
  }
  return value;
}

}  // namespace

Json plain_yaml_scalar(const std::string& text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return nullptr;
  if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y"})) return true;
  if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N"})) return false;
  return as_go_writes(yaml_number(text).value_or(Json(text)));
}

std::string plain_yaml_key(const std::string& text) {
  if (const auto number = yaml_number(text); number && number->is_number_float())
    return fmt::format("{}", static_cast<float>(number->get<double>()));
  const Json value = plain_yaml_scalar(text);
  return value.is_string() ? text : dump(value);
}

Json to_value(const YamlNode& node) { return value_within(node, {}); }

}  // namespace hubtether
