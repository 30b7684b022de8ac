#include "hubtether/core/selector.h"

#include <algorithm>

#include "hubtether/core/names.h"
#include "hubtether/core/text.h"

namespace hubtether {

std::optional<Selector::Requirement> Selector::parse_requirement(std::string_view text) {
  using enum Requirement::Operator;
  const bool is_negated = text.starts_with('!');
  const std::string key(is_negated ? trim(text.substr(1)) : text.substr(0, text.find_first_of(" \t\r\n=!<>")));
  if (!is_label_key(key)) return std::nullopt;
  const std::string_view rest = is_negated ? "" : trim(text.substr(key.size()));
  if (rest.empty()) return Requirement{key, is_negated ? absent : exists};

  using Spelling = std::pair<std::string_view, Requirement::Operator>;
  for (const auto& [word, test] : std::initializer_list<Spelling>{
           {"==", in}, {"!=", not_in}, {"=", in}, {"<", less}, {">", greater}, {"in", in}, {"notin", not_in}}) {
    if (!rest.starts_with(word)) continue;
    const std::string_view operand = trim(rest.substr(word.size()));
    const bool is_set = word.ends_with("in");
    if (is_set && !(operand.starts_with('(') && operand.ends_with(')'))) return std::nullopt;
    if (test >= less && !parse_unsigned(operand)) return std::nullopt;
    Requirement requirement{key, test};
    for (const std::string_view value :
         is_set ? split(operand.substr(1, operand.size() - 2), ',') : std::vector{operand})
      requirement.values.emplace(trim(value));
    return std::ranges::all_of(requirement.values, is_label_value) ? std::optional(requirement) : std::nullopt;
  }
  return std::nullopt;
}

Result<Selector> Selector::parse(std::string_view text) {
  Selector selector;
  if (trim(text).empty()) return selector;
  bool in_set = false;
  for (std::size_t start = 0, i = 0; i <= text.size(); ++i) {
    if (i < text.size() && (text[i] != ',' || in_set)) {
      in_set = text[i] == '(' || (in_set && text[i] != ')');
      continue;
    }
    const std::string_view written = trim(text.substr(start, i - start));
    auto requirement = parse_requirement(written);
    if (!requirement)
      return fail("\"" + shorten(written, 200) + "\" is not one of key, !key, key=value, key!=value, key in (a,b)");
    selector.requirements_.push_back(std::move(*requirement));
    start = i + 1;
  }
  return selector;
}

bool Selector::Requirement::is_met_by(const std::optional<std::string>& value) const {
  if (test == Operator::exists || test == Operator::absent) return value.has_value() == (test == Operator::exists);
  if (test == Operator::in || test == Operator::not_in)
    return (value && values.contains(*value)) == (test == Operator::in);
  const auto number = parse_unsigned(value.value_or("")), bound = parse_unsigned(*values.begin());
  return number && (test == Operator::less ? number < bound : number > bound);
}

bool Selector::matches(const LabelOf& label_of) const {
  return std::ranges::all_of(requirements_,
                             [&](const Requirement& each) { return each.is_met_by(label_of(each.key)); });
}

bool Selector::matches(const Labels& labels) const {
  return matches([&](const std::string& key) {
    const auto label = labels.find(key);
    return label == labels.end() ? std::nullopt : std::optional(label->second);
  });
}

Labels Selector::example() const {
  Labels labels;
  for (const auto& [key, test, values] : requirements_) {
    if (test == Requirement::Operator::in) labels[key] = *values.begin();
    if (test == Requirement::Operator::exists) labels.emplace(key, "true");
  }
  return labels;
}

bool Selector::requires_one_of(const std::string& key) const {
  return std::ranges::any_of(requirements_, [&](const Requirement& each) {
    return each.key == key && each.test == Requirement::Operator::in;
  });
}

}  // namespace hubtether
