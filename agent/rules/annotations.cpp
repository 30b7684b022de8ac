// The annotations by which people say how a source's objects are to be treated.
#include "hubtether/core/field_path.h"
#include "hubtether/core/marks.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace {

// Nothing if it is neither true nor false. In a manifest the quotes are easily forgotten.
std::optional<bool> annotated_flag(const Json& value) {
  if (value.is_null() || value.is_boolean()) return is_true(value);
  const std::string word = lowercase(trim(text(value)));
  return word == "true" || word == "false" ? std::optional(word == "true") : std::nullopt;
}

}  // namespace

Result<> check_ignored(std::string_view pointer) {
  const std::string quoted = "\"" + shorten(pointer, 80) + "\"";
  if (pointer.empty() || !parse_pointer(pointer))
    return fail(quoted + " is not a JSON pointer, such as /spec/replicas");
  for (const char* identity : {"/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"}) {
    if (pointer == identity) return fail(quoted + " cannot be ignored: it says which object this is");
  }
  return {};
}

// A misspelt wish to keep it is still that wish.
bool asks_to_be_kept(const Json& source) {
  return annotated_flag(at(source, "metadata", "annotations", marks::keep)).value_or(true);
}

Result<> read_annotations(const Json& source, Desired& entry) {
  const Json& annotations = at(source, "metadata", "annotations");
  const auto keep = annotated_flag(at(annotations, marks::keep));
  const auto recreate = annotated_flag(at(annotations, marks::recreate));
  entry.keep |= asks_to_be_kept(source);
  if (!keep || !recreate) return fail(std::string(keep ? marks::recreate : marks::keep) + " must be true or false");

  Policy asked{*recreate};
  const Json& ignored = at(annotations, marks::ignore);
  if (!ignored.is_null() && !ignored.is_string()) return fail(std::string(marks::ignore) + " must be text");
  for (const std::string_view written : split(text(ignored), ',')) {
    if (trim(written).empty()) continue;
    if (const auto valid = check_ignored(trim(written)); !valid) return fail(marks::ignore, valid.error());
    asked.ignore.emplace_back(trim(written));
  }
  entry.policy.add(asked);
  return {};
}

}  // namespace hubtether::rules
