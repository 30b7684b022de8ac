#include "hubtether/apply/changed_fields.h"

#include "hubtether/core/marks.h"
#include "hubtether/core/object.h"

namespace hubtether::apply {

std::vector<std::string> fields_set_by(const Json& patch, const std::string& path) {
  std::vector<std::string> fields;
  for (const auto& [name, value] : members(patch)) {
    const std::string field = path.empty() ? name : std::string(path).append(".").append(name);
    if (value.is_object() && !value.empty()) {
      std::ranges::move(fields_set_by(value, field), std::back_inserter(fields));
    } else if (!name.starts_with(marks::prefix)) {
      fields.push_back(field);
    }
  }
  return fields;
}

std::vector<std::string> fields_changed(Json before, Json after) {
  return fields_set_by(merge_diff(without_bookkeeping(std::move(before)), without_bookkeeping(std::move(after))));
}

}  // namespace hubtether::apply
