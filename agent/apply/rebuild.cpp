#include "hubtether/apply/rebuild.h"

#include <algorithm>

#include "hubtether/apply/managed_fields.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/selector.h"
#include "hubtether/rules/objects.h"

namespace hubtether::apply {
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

Json as_source(Json manifest, bool keep, const rules::Rule& rule, const std::string& ns, const rules::Policy& policy) {
  Json& metadata = manifest["metadata"];
  if (!ns.empty()) metadata["namespace"] = ns;
  // A mirror leaves this agent's labels out, but may select by them.
  for (const auto& [key, value] : Selector::parse(rule.each->sources.label_selector).value_or(Selector()).example()) {
    if (key.starts_with(marks::prefix)) metadata["labels"][key] = value;
  }
  if (keep) metadata["annotations"][marks::keep] = "true";
  if (policy.recreate && !rule.policy.recreate) metadata["annotations"][marks::recreate] = "true";
  if (policy.ignore.size() > rule.policy.ignore.size())
    metadata["annotations"][marks::ignore] = join(policy.ignore, ",");
  return manifest;
}

bool renders_as(const Json& source, const Json& live, const rules::Rule& rule, const Owner& owner) {
  rules::SourceResult result = rule.each->render(source);
  return !result.objects.empty() && DesiredObject(std::move(result.objects.front()), 0, rule, owner).digest ==
                                        summarise(Side::worker, live, owner).applied;
}

}  // namespace

// The items of a list may be merged by a key, so any change to one counts.
bool needs_removals(const Json& older, const Json& newer) {
  if (older.is_array()) return older != newer;
  return std::ranges::any_of(members(older), [&](const auto& member) {
    return !newer.contains(member.first) || needs_removals(member.second, at(newer, member.first));
  });
}

RebuiltSource rebuild_source(const Json& live, const rules::Rule& rule, const std::string& ns,
                             const DesiredObject* older, const Owner& owner) {
  const rules::Policy& policy = older != nullptr ? older->policy : rule.policy;
  const Json on_hub = older != nullptr ? as_source(reparse(older->body), older->keep, rule, ns, policy) : Json();
  const auto source_of = [&](Json manifest) {
    // What an autoscaler has set is the worker's own.
    if (const auto scaled = autoscaled_field(live); scaled && !field_at(on_hub, *scaled).is_null()) {
      set_field(manifest, *scaled, field_at(on_hub, *scaled));
    }
    return as_source(std::move(manifest), at(live, "metadata", "annotations").contains(marks::keep), rule, ns, policy);
  };
  RebuiltSource rebuilt{source_of(whole_of(live, rule))};
  rebuilt.is_exact = renders_as(rebuilt.manifest, live, rule, owner);
  if (Json part = source_of(applied_part_of(live)); !rebuilt.is_exact && renders_as(part, live, rule, owner)) {
    rebuilt = {.manifest = std::move(part), .is_exact = true};
  }
  if (needs_removals(on_hub, rebuilt.manifest)) rebuilt.before = on_hub;
  return rebuilt;
}

}  // namespace hubtether::apply
