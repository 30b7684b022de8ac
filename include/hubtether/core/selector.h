// A label selector, as kubectl's --selector takes it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hubtether/core/result.h"

namespace hubtether {

using Labels = std::map<std::string, std::string>;

class Selector {
 public:
  using LabelOf = std::function<std::optional<std::string>(const std::string& key)>;

  static Result<Selector> parse(std::string_view text);  // empty text selects everything

  bool matches(const LabelOf& label_of) const;
  bool matches(const Labels& labels) const;
  // The labels that it asks for by name. They match it, unless it compares numbers or contradicts itself.
  Labels example() const;
  bool requires_one_of(const std::string& key) const;  // it lists the values that this label may have

 private:
  struct Requirement {
    enum class Operator { exists, absent, in, not_in, less, greater };
    std::string key;
    Operator test;
    std::set<std::string, std::less<>> values;

    bool is_met_by(const std::optional<std::string>& value) const;
  };

  static std::optional<Requirement> parse_requirement(std::string_view text);

  std::vector<Requirement> requirements_;
};

inline Result<> check_label_selector(std::string_view text) {
  return Selector::parse(text).map([](const Selector&) {});
}

}  // namespace hubtether
