#include "hubtether/apply/managed_fields.h"

#include <algorithm>

#include "hubtether/core/marks.h"

namespace hubtether::apply {
namespace {

const Json::array_t& managers(const Json& object) { return elements(at(object, "metadata", "managedFields")); }

bool is_our_apply(const Json& entry) {
  return text_at(entry, "manager") == marks::field_manager && text_at(entry, "operation") == "Apply";
}

bool is_rival(const Json& entry) { return !is_our_apply(entry) && text_at(entry, "subresource").empty(); }

bool is_scaler(const Json& entry) { return text_at(entry, "subresource") == "scale"; }
bool is_kubectl(const Json& entry) { return text_at(entry, "manager").starts_with("kubectl"); }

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

// The part of a field set that is about one item of a list, which it names by its key fields or by its value.
const Json* fields_of_item(const Json& fields, const Json& item) {
  for (const auto& [name, inner] : members(fields)) {
    const bool names_item = name.starts_with("k:") || name.starts_with("v:");
    if (names_item && contains(item, parse_json(name.substr(2)).value_or(false))) return &inner;
  }
  return nullptr;
}

const Json* fields_at(const Json& all, const Json& object, FieldSteps path) {
  const Json* fields = &all;
  for (std::size_t depth = 0; depth < path.size() && fields != nullptr; ++depth) {
    fields = field_at(object, path.first(depth)).is_array()
                 ? fields_of_item(*fields, field_at(object, path.first(depth + 1)))
                 : find_field(*fields, FieldPath{"f:" + path[depth]});
  }
  return fields;
}

Json part_in(const Json& fields, const Json& value) {
  if (fields.empty() || !value.is_structured()) return value;
  Json part(value.type());
  for (const Json& item : elements(value)) {
    if (const Json* inner = fields_of_item(fields, item)) part.push_back(part_in(*inner, item));
  }
  for (const auto& [name, inner] : members(value)) {
    if (fields.contains("f:" + name)) part[name] = part_in(fields["f:" + name], inner);
  }
  return part;
}

bool has_no_value(const Json& value) {
  return is_blank(value) || (value.is_object() && std::ranges::all_of(value, has_no_value));
}

}  // namespace

const Json* our_fields(const Json& object) {
  const auto found = std::ranges::find_if(managers(object), is_our_apply);
  return found == managers(object).end() ? nullptr : &at(*found, "fieldsV1");
}

void trim_managed_fields(Json& object) {
  const bool applied = our_fields(object) != nullptr;
  object["metadata"].erase("managedFields");
  if (applied) object["metadata"]["managedFields"][0] = {{"manager", marks::field_manager}, {"operation", "Apply"}};
}

bool holds_all(const Json& fields, const Json& desired) {
  return std::ranges::all_of(members(desired), [&](const auto& field) {
    if (has_no_value(field.second)) return true;
    const Json& held = member(fields, "f:" + field.first);
    return !held.is_null() && (held.empty() || holds_all(held, field.second));
  });
}

bool is_shared(const Json& object) {
  const Json* ours = our_fields(object);
  return ours != nullptr && std::ranges::any_of(managers(object), [&](const Json& entry) {
           if (!is_rival(entry)) return false;
           Json theirs = at(entry, "fieldsV1");
           return subtract(theirs, *ours);
         });
}

std::optional<Json> our_part(const Json& object, FieldSteps path) {
  const Json* ours = our_fields(object);
  const Json* fields = ours != nullptr ? fields_at(*ours, object, path) : nullptr;
  return fields != nullptr ? std::optional(part_in(*fields, field_at(object, path))) : std::nullopt;
}

bool is_inside_atomic(const Json& object, FieldSteps path) {
  for (const Json& entry : managers(object)) {
    for (std::size_t depth = 1; depth < path.size(); ++depth) {
      const Json* fields = fields_at(at(entry, "fieldsV1"), object, path.first(depth));
      if (fields != nullptr && fields->empty()) return true;
    }
  }
  return false;
}

std::optional<FieldPath> autoscaled_field(const Json& object) {
  for (const Json& entry : managers(object)) {
    if (!is_scaler(entry) || is_kubectl(entry)) continue;
    FieldPath path;  // a custom resource chooses its own
    for (const Json* fields = &at(entry, "fieldsV1"); !members(*fields).empty(); fields = &fields->back()) {
      const std::string& name = members(*fields).rbegin()->first;
      path.push_back(name.substr(name.find(':') + 1));
    }
    if (!path.empty()) return path;
  }
  return std::nullopt;
}

std::string last_rival(const Json& object) {
  const Json* latest = nullptr;
  for (const Json& entry : managers(object)) {
    // Such an entry has no time, but it is there only if it came after the agent's last write.
    if (is_scaler(entry) && is_kubectl(entry)) return text_at(entry, "manager") + " (through scale)";
    if (!is_rival(entry) || text_at(entry, "manager") == marks::field_manager) continue;
    if (latest == nullptr || text_at(entry, "time") >= text_at(*latest, "time")) latest = &entry;
  }
  return latest == nullptr ? "" : text_at(*latest, "manager");
}

std::optional<Json> managers_in_one_version(const Json& object) {
  Json entries = managers(object);
  for (Json& entry : entries) entry["apiVersion"] = at(object, "apiVersion");
  return entries != managers(object) ? std::optional(std::move(entries)) : std::nullopt;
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

}  // namespace hubtether::apply
