#include "hubtether/plan/ownership.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"

namespace hubtether::plan {
namespace {

const char* owner_label(Side side) { return side == Side::worker ? marks::agent_label : marks::worker_label; }

std::string owner_value(Side side, const Owner& owner) {
  return side == Side::worker ? owner.agent : as_label_value(owner.worker);
}

const std::string& mark_of(const Json& object, const char* mark) {
  return text_at(object, "metadata", "annotations", mark);
}

bool names_itself(Side side, const Json& object) {
  return mark_of(object, marks::object) == rules::key_of(side, object).str();
}

const Json::array_t& managers(const Json& object) { return elements(at(object, "metadata", "managedFields")); }

bool is_our_apply(const Json& entry) {
  return text_at(entry, "manager") == marks::field_manager && text_at(entry, "operation") == "Apply";
}

bool is_rival(const Json& entry) { return !is_our_apply(entry) && text_at(entry, "subresource").empty(); }

const Json* our_fields(const Json& object) {
  const auto found = std::ranges::find_if(managers(object), is_our_apply);
  return found == managers(object).end() ? nullptr : &at(*found, "fieldsV1");
}

// Removes from one field set what is in the other. True if there was anything.
bool subtract(Json& fields, const Json& ours) {
  bool removed = false;
  for (const auto& [name, inner] : members(ours)) {
    const auto found = fields.find(name);
    if (found == fields.end()) continue;
    const bool same_leaf = inner.empty() && found->empty();
    if (!same_leaf && !subtract(*found, inner)) continue;
    removed = true;
    if (found->empty()) fields.erase(found);
  }
  return removed;
}

// Whoever changes a field takes it from us. That is the only sign of a key added to an atomic map.
bool holds_all(const Json& fields, const Json& desired) {
  return std::ranges::all_of(members(desired), [&](const auto& field) {
    if (is_blank(field.second)) return true;
    const Json& held = member(fields, "f:" + field.first);
    return !held.is_null() && (held.empty() || holds_all(held, field.second));
  });
}

}  // namespace

std::string Owner::selector(Side side) const { return owner_label(side) + ("=" + owner_value(side, *this)); }

DesiredObject::DesiredObject(rules::Desired entry, std::size_t rule_index, const std::string& rule_name)
    : rules::Desired(std::move(entry)),
      rule(rule_index),
      digest(Digest::of(rule_name + (keep ? " keep " : " ") + body)) {
  body.shrink_to_fit();
}

bool Owner::owns(Side side, const Json& object, const LiveObject* wanted_as) const {
  const std::string& label = text_at(object, "metadata", "labels", owner_label(side));
  const bool label_ours = label == owner_value(side, *this);
  if (side == Side::hub) return label_ours;  // a standby's copies were written by its mirror
  const bool was_ours = wanted_as != nullptr && wanted_as->owned && wanted_as->uid == uid_of(object);
  if (was_ours && mark_of(object, marks::rule).empty()) return true;
  // Labels can be copied, so on the worker the proof is the server's own note that the agent applied the object. One
  // missing mark does not disown it, but one that names another owner or another object does.
  const bool object_ours = names_itself(side, object);
  return our_fields(object) != nullptr && (label_ours || label.empty()) &&
         (object_ours || mark_of(object, marks::object).empty()) && (label_ours || object_ours);
}

void trim_managed_fields(Json& object) {
  const bool applied = our_fields(object) != nullptr;
  object["metadata"].erase("managedFields");
  if (applied) object["metadata"]["managedFields"][0] = {{"manager", marks::field_manager}, {"operation", "Apply"}};
}

LiveObject summarise(Side side, const Json& object, const Owner& owner, const LiveObject* wanted_as) {
  const Json& metadata = at(object, "metadata");
  const Json* fields = our_fields(object);
  LiveObject live{.uid = uid_of(object),
                  .version = version_of(object),
                  .rule = mark_of(object, marks::rule),
                  .owned = owner.owns(side, object, wanted_as),
                  .keep = at(metadata, "annotations").contains(marks::keep),
                  .terminating = is_terminating(object)};
  if (side == Side::worker && live.owned && live.rule.empty() && wanted_as != nullptr) live.rule = wanted_as->rule;
  if (text_at(metadata, "labels", owner_label(side)) == owner_value(side, owner) && names_itself(side, object)) {
    live.applied = Digest::from_hex(mark_of(object, marks::digest));
  }
  live.shared = fields != nullptr && std::ranges::any_of(managers(object), [&](const Json& entry) {
                  if (!is_rival(entry)) return false;
                  Json theirs = at(entry, "fieldsV1");
                  return subtract(theirs, *fields);
                });
  if (live.terminating) {
    std::vector<std::string> names;
    for (const Json* list : {&at(metadata, "finalizers"), &at(object, "spec", "finalizers")}) {
      for (const Json& finalizer : elements(*list)) names.push_back(text(finalizer));
    }
    live.finalizers = join(names, ", ");
  }
  return live;
}

Json marked(const DesiredObject& desired, const std::string& rule_name, const Owner& owner) {
  Json object = reparse(desired.body);
  Json& metadata = object["metadata"];
  metadata["labels"][owner_label(desired.key.side)] = owner_value(desired.key.side, owner);
  Json& annotations = metadata["annotations"];
  annotations[marks::rule] = rule_name;
  annotations[marks::object] = desired.key.str();
  annotations[marks::digest] = desired.digest.hex();
  if (desired.keep) annotations[marks::keep] = "true";
  return object;
}

Json unmarking(Side side) {
  Json patch;
  patch["metadata"]["labels"][owner_label(side)] = nullptr;
  for (const char* mark : {marks::rule, marks::object, marks::digest, marks::keep}) {
    patch["metadata"]["annotations"][mark] = nullptr;
  }
  return patch;
}

bool satisfies(const Json& object, const DesiredObject& desired) {
  Json body = reparse(desired.body);
  if (!contains(object, body)) return false;
  if (desired.key.side == Side::hub) return true;  // a standby's copies were written by its mirror
  for (const char* untracked : {"apiVersion", "kind"}) body.erase(untracked);
  for (const char* untracked : {"name", "namespace", "uid"}) body["metadata"].erase(untracked);
  const Json* fields = our_fields(object);
  return fields != nullptr && holds_all(*fields, body);
}

Digest content_digest(Json object) {
  object.erase("status");
  for (const char* field : {"managedFields", "resourceVersion", "generation"}) object["metadata"].erase(field);
  return Digest::of(dump(object));
}

std::string last_rival(const Json& object) {
  const Json* latest = nullptr;
  for (const Json& entry : managers(object)) {
    if (is_rival(entry) && (latest == nullptr || text_at(entry, "time") >= text_at(*latest, "time"))) latest = &entry;
  }
  return latest == nullptr ? "" : text_at(*latest, "manager");
}

std::optional<Json> sole_ownership(const Json& object, bool everything) {
  Json ours = our_fields(object) != nullptr ? *our_fields(object) : Json::object();
  for (const Json& entry : managers(object)) {
    for (const auto& [name, fields] : members(at(entry, "fieldsV1"))) {
      if (everything && is_rival(entry) && name != "f:metadata" && name != "f:status") ours[name].merge_patch(fields);
    }
  }
  bool changed = false;
  Json entries = Json::array({{{"manager", marks::field_manager},
                               {"operation", "Apply"},
                               {"apiVersion", at(object, "apiVersion")},
                               {"fieldsType", "FieldsV1"},
                               {"fieldsV1", ours}}});
  for (Json entry : managers(object)) {
    if (is_our_apply(entry)) continue;
    if (is_rival(entry)) changed |= subtract(entry["fieldsV1"], ours);
    if (!at(entry, "fieldsV1").empty()) entries.push_back(std::move(entry));
  }
  if (!changed) return std::nullopt;
  return entries;
}

}  // namespace hubtether::plan
