// A worker as bundles see it: the name, the labels and the values of its record.
#pragma once

#include "hubtether/core/json.h"
#include "hubtether/core/selector.h"

namespace hubtether::rules {

struct Profile {
  std::string name;
  Selector::LabelOf record_label, value;

  std::optional<std::string> label(const std::string& key) const;  // `hubtether.io/worker` is its name
  bool is_selected_by(const Selector& selector) const;
};

// Replaces the placeholders in the strings of `manifest`, in one pass. So a value is never read as YAML, or as another
// placeholder. What goes in counts against `bytes_left`. An error names the placeholder, and quotes nothing else.
Result<> fill_in(Json& manifest, const Profile& worker, std::size_t& bytes_left);

struct Placeholders {
  std::map<std::string, std::size_t> counts;  // by their text, such as "${hubtether.values.site:-none}"
  bool has_lookalike = false;                 // `${hubtether.` that starts none, and so is left alone
};
void find_placeholders(const Json& manifest, Placeholders& found);

inline bool may_have_placeholder(const Json& value) {
  const auto in_member = [](const auto& each) { return may_have_placeholder(each.second); };
  return text(value).find("{hubtether.") != std::string::npos || std::ranges::any_of(members(value), in_member) ||
         std::ranges::any_of(elements(value), may_have_placeholder);
}

}  // namespace hubtether::rules
