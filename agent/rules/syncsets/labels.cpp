#include <algorithm>

#include "hubtether/core/field_path.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

Result<bool> meets(const Json& requirement, Labels& labels) {
  const std::string& comparison = text_at(requirement, "operator");
  const Json& label = labels[text_at(requirement, "key")];
  const Json::array_t& values = elements(at(requirement, "values"));
  if (comparison == "Exists" || comparison == "DoesNotExist") {
    if (!values.empty()) return fail(comparison + " takes no values");
    return label.is_string() == (comparison == "Exists");
  }
  if (comparison == "In" || comparison == "NotIn") {
    if (values.empty()) return fail(comparison + " needs values");
    return (std::ranges::find(values, label) != values.end()) == (comparison == "In");
  }
  return fail("an operator must be In, NotIn, Exists or DoesNotExist");
}

constexpr std::string_view template_spaces = " \t\r\n";

bool take(std::string_view& rest, std::string_view prefix) {
  if (!rest.starts_with(prefix)) return false;
  rest.remove_prefix(prefix.size());
  return true;
}

bool take_spaces(std::string_view& rest) {
  const std::size_t count = std::min(rest.find_first_not_of(template_spaces), rest.size());
  rest.remove_prefix(count);
  return count > 0;
}

// A Go string literal. No label's key needs an escape.
std::optional<std::string_view> take_literal(std::string_view& rest) {
  if (!rest.starts_with('"') && !rest.starts_with('`')) return std::nullopt;
  const std::size_t end = rest.find(rest.front(), 1);
  if (end == std::string_view::npos) return std::nullopt;
  const std::string_view content = rest.substr(1, end - 1);
  rest.remove_prefix(end + 1);
  return content.find('\\') == std::string_view::npos ? std::optional(content) : std::nullopt;
}

// Reads what follows a "{{" and appends its value. As in Go, "{{- " and " -}}" eat the white space beside them.
bool take_action(std::string_view& rest, Labels& labels, std::string& output) {
  if (take(rest, "-")) {
    if (!take_spaces(rest)) return false;
    output.erase(output.find_last_not_of(template_spaces) + 1);
  }
  take_spaces(rest);
  if (!take(rest, "fromCDLabel") || !take_spaces(rest)) return false;
  const auto key = take_literal(rest);
  if (!key) return false;
  output += text(labels[std::string(*key)]);
  if (take_spaces(rest) && take(rest, "-}}")) {
    take_spaces(rest);
    return true;
  }
  return take(rest, "}}");
}

std::optional<std::string> expanded(std::string_view rest, Labels& labels) {
  std::string output;
  for (std::size_t open = rest.find("{{"); open != std::string_view::npos; open = rest.find("{{")) {
    output += rest.substr(0, open);
    rest.remove_prefix(open + 2);
    if (!take_action(rest, labels, output)) return std::nullopt;
  }
  output += rest;
  return output;
}

}  // namespace

const Json& Labels::operator[](const std::string& key) {
  if (!used_.contains(key))
    used_[key] = at(record_(to_pointer(FieldPath{"metadata", "labels", key})), "metadata", "labels", key);
  return used_[key];
}

Result<bool> selects(const Json& selector, Labels& labels) {
  bool selected = std::ranges::all_of(members(at(selector, "matchLabels")),
                                      [&](const auto& label) { return contains(labels[label.first], label.second); });
  for (const Json& requirement : elements(at(selector, "matchExpressions"))) {
    const Result<bool> met = meets(requirement, labels);
    if (!met) return fail("clusterDeploymentSelector", met.error());
    selected = selected && *met;
  }
  return selected;
}

Result<> expand_templates(Json& value, Labels& labels, const std::string& where) {
  if (value.is_string()) {
    auto output = expanded(text(value), labels);
    if (!output) return fail(where + R"(: the only template supported is {{ fromCDLabel "key" }})");
    value = std::move(*output);
  } else if (value.is_structured()) {
    for (const auto& item : value.items()) {
      const std::string step = value.is_array() ? "[" + item.key() + "]" : (where.empty() ? "" : ".") + item.key();
      if (auto done = expand_templates(item.value(), labels, where + step); !done) return done;
    }
  }
  return {};
}

}  // namespace hubtether::rules::hive
