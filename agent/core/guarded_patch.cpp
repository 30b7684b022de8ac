#include "hubtether/core/guarded_patch.h"

#include <absl/strings/str_replace.h>

#include <set>

#include "hubtether/core/object.h"

namespace hubtether {

FieldPath footprint(const Json& live, FieldPath path) {
  std::size_t depth = 0;
  while (depth < path.size() && field_at(live, FieldSteps(path).first(depth)).is_object()) ++depth;
  path.resize(depth);
  return path;
}

Json guarded(const Json& live, const Json& steps) {
  std::set<FieldPath> places;
  if (!uid_of(live).empty()) places.insert({"metadata", "uid"});
  for (const Json& step : elements(steps)) {
    for (const char* field : {"path", "from"}) {
      if (const FieldPath path = path_in(step, field); !path.empty()) places.insert(footprint(live, path));
    }
  }
  Json all = Json::array();
  // A test for null passes where the field is absent.
  for (const FieldPath& place : places) {
    all.push_back({{"op", "test"}, {"path", to_pointer(place)}, {"value", field_at(live, place)}});
  }
  all.insert(all.end(), steps.begin(), steps.end());
  return all;
}

Json content_steps(const Json& live, Json after) { return Json::diff(content_of(live), content_of(std::move(after))); }

std::string dump_steps(const Json& steps) {
  return absl::StrReplaceAll(
      dump(steps),
      {{"<", "\\u003c"}, {">", "\\u003e"}, {"&", "\\u0026"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}});
}

}  // namespace hubtether
