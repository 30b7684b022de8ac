// Reads a patch, and applies it as far as that needs no API server.
#include <algorithm>

#include "hubtether/core/field_path.h"
#include "hubtether/core/names.h"
#include "hubtether/core/yaml.h"
#include "hubtether/rules/kinds.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

bool apply_patch(Json& object, const Patch& patch) {
  if (patch.type == "strategic") {
    return is_built_in(group_of(text_at(object, "apiVersion"))) && merge_strategically(object, patch.content);
  }
  if (patch.type == "json") {
    return std::ranges::all_of(elements(patch.content), [&](const Json& step) { return take_step(object, step); });
  }
  object.merge_patch(patch.content);
  return true;
}

// `field` is the name under which the map, or the list that holds it, is found. No kind, for a merge patch.
Json removals_in(const Json& patch, const std::string& kind, const std::string& field) {
  if (!kind.empty() && at(patch, "$patch") == "delete") return patch;
  Json removals = Json::object();
  for (const auto& [name, value] : members(patch)) {
    const auto key = kind.empty() ? std::nullopt : merge_key(kind, field, name);
    if (value.is_null() || name.starts_with("$deleteFromPrimitiveList/")) removals[name] = value;
    if (Json inner = removals_in(value, kind, name); !inner.empty()) removals[name] = std::move(inner);
    if (!key) continue;
    for (const Json& item : elements(value)) {
      Json inner = removals_in(item, kind, name);
      if (inner.empty()) continue;
      inner[*key] = at(item, *key);
      removals[name].push_back(std::move(inner));
    }
  }
  return removals;
}

}  // namespace

// Copies and moves are left to the API server, which bounds what they may grow to.
bool take_step(Json& object, const Json& step) {
  const std::string& op = text_at(step, "op");
  const auto path = parse_pointer(text_at(step, "path"));
  if (op == "copy" || op == "move" || !path || path->empty()) return false;
  if (!field_at(object, parent_of(*path)).is_structured()) return false;
  try {
    object.patch_inplace(Json::array({step}));
    return true;
  } catch (const Json::exception&) {
    return false;
  }
}

Result<Patch> parse_patch(const std::string& type, const std::string& text, YamlBudget& budget) {
  Patch patch{type.empty() ? "strategic" : type};
  if (patch.type != "strategic" && patch.type != "merge" && patch.type != "json") {
    return fail("patchType must be strategic, merge or json");
  }
  Result<Json> content = parse_yaml_within(text, budget);
  if (!content && !budget.exceeded.empty()) return fail("the set's patches are too large: " + budget.exceeded);
  if (!content) return fail("the patch is neither JSON nor YAML");  // a parser's words might quote a Secret's data
  if (patch.type == "json" && !content->is_array()) return fail("a json patch must be a list of operations");
  if (patch.type != "json" && !content->is_object()) return fail("a " + patch.type + " patch must be a map");
  patch.content = std::move(*content);
  return patch;
}

std::optional<Json> patched(Json object, const std::vector<Patch>& patches) {
  if (!std::ranges::all_of(patches, [&](const Patch& patch) { return apply_patch(object, patch); }))
    return std::nullopt;
  return object;
}

Patch removals_of(const Patch& patch, const std::string& kind) {
  return {patch.type, removals_in(patch.content, patch.type == "strategic" ? kind : "", "")};
}

}  // namespace hubtether::rules::hive
