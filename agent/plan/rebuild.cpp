#include "hubtether/plan/rebuild.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/plan/managed_fields.h"
#include "hubtether/rules/objects.h"

namespace hubtether::plan {
namespace {

// Without what the worker's server and controllers have added, as far as a mirror knows of that.
Json whole_of(const Json& live, const rules::Rule& rule) {
  const rules::SourceResult result = rule.each->render(live);
  return result.objects.empty() ? rules::portable(live) : reparse(result.objects.front().body);
}

// Only the fields that the agent has applied.
Json applied_part_of(const Json& live) {
  Json part = our_part(live, FieldPath()).value_or(live);
  for (const char* field : {"apiVersion", "kind"}) part[field] = at(live, field);
  part["metadata"]["name"] = name_of(live);
  return rules::portable(std::move(part));
}

Json as_source(Json manifest, const Json& live, const rules::Rule& rule, const std::string& ns,
               const rules::Policy& policy) {
  Json& metadata = manifest["metadata"];
  if (!namespace_of(live).empty()) metadata["namespace"] = ns;
  if (at(live, "metadata", "annotations").contains(marks::keep)) metadata["annotations"][marks::keep] = "true";
  if (policy.recreate && !rule.policy.recreate) metadata["annotations"][marks::recreate] = "true";
  if (policy.ignore.size() > rule.policy.ignore.size())
    metadata["annotations"][marks::ignore] = join(policy.ignore, ",");
  return manifest;
}

bool renders_as(const Json& source, const Json& live, const rules::Rule& rule) {
  rules::SourceResult result = rule.each->render(source);
  return !result.objects.empty() && DesiredObject(std::move(result.objects.front()), 0, rule).digest.hex() ==
                                        text_at(live, "metadata", "annotations", marks::digest);
}

}  // namespace

RebuiltSource rebuild_source(const Json& live, const rules::Rule& rule, const std::string& ns,
                             const rules::Policy& policy) {
  const Json whole = as_source(whole_of(live, rule), live, rule, ns, policy);
  for (const Json& source : {whole, as_source(applied_part_of(live), live, rule, ns, policy)}) {
    if (renders_as(source, live, rule)) return {source, true};
  }
  return {whole, false};
}

// The items of a list may be merged by a key, so any change to one counts.
bool needs_removals(const Json& older, const Json& newer) {
  if (older.is_array()) return older != newer;
  return std::ranges::any_of(members(older), [&](const auto& member) {
    return !newer.contains(member.first) || needs_removals(member.second, at(newer, member.first));
  });
}

}  // namespace hubtether::plan
