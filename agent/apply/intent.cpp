#include "hubtether/apply/intent.h"

#include <algorithm>

#include "hubtether/apply/managed_fields.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/injected.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::apply {
namespace {

bool is_core(const Key& key, std::string_view kind) { return key.group.empty() && key.kind == kind; }

// A cluster fills these in where they are missing, and things break if they are then taken away.
std::vector<FieldPath> allocated_fields(const Key& key) {
  if (is_core(key, "Pod")) return {{"spec", "nodeName"}};
  if (is_core(key, "PersistentVolume")) return {{"spec", "claimRef"}};
  if (is_core(key, "PersistentVolumeClaim")) return {{"spec", "storageClassName"}, {"spec", "volumeName"}};
  std::vector<FieldPath> fields;
  if (!is_core(key, "Namespace")) return fields;
  for (const char* range : rules::openshift_ranges) fields.push_back({"metadata", "annotations", range});
  return fields;
}

// Where the count of replicas is, if it is not the source's to set: an autoscaler has it, or the source has dropped it.
// Dropped from the apply too, it would fall to 1 before an autoscaler could take over.
std::optional<FieldPath> count_left_alone(const Json& body, const Json& live) {
  if (auto scaled = autoscaled_field(live)) return scaled;
  FieldPath path{"spec", "replicas"};
  return field_at(body, path).is_null() && our_part(live, path) ? std::optional(std::move(path)) : std::nullopt;
}

// Takes out of the body what is never sent, and returns the fields that are left as they are once the object exists.
std::vector<FieldPath> set_apart(const DesiredObject& desired, Json& body, const Json& live) {
  std::vector<FieldPath> left = allocated_fields(desired.key);
  std::erase_if(left, [&](const FieldPath& path) { return !field_at(body, path).is_null(); });
  if (rules::is_aggregated_role(desired.key, body)) left.push_back({"rules"});
  for (FieldPath& path : rules::injected_fields(desired.key, body)) {
    // A custom resource's schema may require the field.
    rules::is_built_in(desired.key.group) ? erase_field(body, path) : left.push_back(std::move(path));
  }
  for (const std::string& pointer : desired.policy.ignore)
    left.push_back(parse_pointer(pointer).value_or(FieldPath{""}));
  if (auto replicas = count_left_alone(body, live)) left.push_back(std::move(*replicas));
  return left;
}

void leave_alone(Json& body, const Json& live, const FieldPath& path, bool whole) {
  const auto live_path = counterpart(path, body, live);
  if (!live_path) return;  // it is in a new item of a list, and so is being created
  const bool is_item = field_at(body, parent_of(path)).is_array();
  const Json* value = find_field(live, *live_path);
  std::optional<Json> kept;
  if (value != nullptr)
    kept = whole || is_item || is_inside_atomic(live, *live_path) ? *value : our_part(live, *live_path);
  if (kept) {
    set_field(body, path, std::move(*kept));
  } else if (!is_item) {
    erase_field(body, path);
  }
}

bool has_item(const Json& list, const Json& item) { return std::ranges::count(elements(list), item) > 0; }

// A ServiceAccount's pull secrets are one field to the API server, so a mark says which of them are the agent's.
void keep_pull_secrets_of_others(Json& body, const Json& live) {
  const Json& mark = at(live, "metadata", "annotations", marks::pull_secrets);
  const bool held = our_part(live, FieldPath{"imagePullSecrets"}).has_value();
  Json::array_t secrets = elements(at(body, "imagePullSecrets"));
  if (secrets.empty() && !held && text(mark).empty()) return;

  std::vector<std::string> names;
  for (const Json& secret : secrets) names.push_back(text_at(secret, "name"));
  const auto ours_before = split(text(mark), ',');
  for (const Json& secret : elements(at(live, "imagePullSecrets"))) {
    const bool was_ours = mark.is_null() ? held : std::ranges::count(ours_before, text_at(secret, "name")) > 0;
    if (!was_ours && !has_item(at(body, "imagePullSecrets"), secret)) secrets.push_back(secret);
  }
  body["imagePullSecrets"] = std::move(secrets);
  body["metadata"]["annotations"][marks::pull_secrets] = join(names, ",");
}

}  // namespace

Intent intent_for(const DesiredObject& desired, const Json& live, bool whole) {
  Intent intent{reparse(desired.body)};
  const std::vector<FieldPath> left = set_apart(desired, intent.body, live);
  const bool is_account = is_core(desired.key, "ServiceAccount");
  if (is_account) keep_pull_secrets_of_others(intent.body, live);
  if (live.is_null()) return intent;
  for (const FieldPath& path : left) leave_alone(intent.body, live, path, whole);
  // An autoscaler may take the replicas at any moment.
  intent.follows_live = is_account || !left.empty() || at(intent.body, "spec").contains("replicas");
  return intent;
}

Json successor_of(const DesiredObject& desired, const Json& live) {
  Json body = intent_for(desired, Json()).body;
  const auto count = count_left_alone(body, live);
  if (count && !field_at(live, *count).is_null()) set_field(body, *count, field_at(live, *count));
  return body;
}

bool is_plain(const DesiredObject& desired) {
  return (is_core(desired.key, "ConfigMap") || is_core(desired.key, "Secret")) && desired.policy.ignore.empty();
}

bool satisfies(const Json& object, const DesiredObject& desired) {
  Json body = reparse(desired.body);
  for (const FieldPath& path : set_apart(desired, body, object)) erase_field(body, path);
  if (is_core(desired.key, "ServiceAccount")) {
    const auto is_there = [&](const Json& secret) { return has_item(at(object, "imagePullSecrets"), secret); };
    if (std::ranges::all_of(elements(at(body, "imagePullSecrets")), is_there)) body.erase("imagePullSecrets");
  }
  if (!contains(object, body)) return false;
  if (desired.key.side == Side::hub) return true;  // a standby's copies were written by its mirror
  for (const char* untracked : {"apiVersion", "kind"}) body.erase(untracked);
  for (const char* untracked : {"name", "namespace", "uid"}) body["metadata"].erase(untracked);
  const Json* fields = our_fields(object);
  return fields != nullptr && holds_all(*fields, body);
}

}  // namespace hubtether::apply
