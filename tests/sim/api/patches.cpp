#include "api/patches.h"

#include <algorithm>
#include <set>
#include <vector>

namespace hubtether::sim {
namespace {

using Path = std::vector<std::string>;
using Fields = std::set<Path>;

struct Manager {
  std::string name, operation;
  Fields fields;
};

bool is_untracked(const Path& parent, const std::string& name) {
  if (parent.empty()) return name == "apiVersion" || name == "kind";
  return parent.size() == 1 && parent[0] == "metadata" && name != "labels" && name != "annotations";
}

void collect_fields(const Json& object, Path& path, Fields& fields) {
  for (const auto& [name, value] : members(object)) {
    if (is_untracked(path, name)) continue;
    path.push_back(name);
    if (value.is_object()) {
      collect_fields(value, path, fields);
    } else {
      fields.insert(path);
    }
    path.pop_back();
  }
}

Fields fields_of(const Json& object) {
  Path path;
  Fields fields;
  collect_fields(object, path, fields);
  return fields;
}

const Json& value_at(const Json& object, const Path& path) {
  const Json* value = &object;
  for (const std::string& name : path) value = &member(*value, name);
  return *value;
}

Json& slot_at(Json& object, const Path& path, const std::string& prefix = "") {
  Json* slot = &object;
  for (const std::string& name : path) slot = &(*slot)[prefix + name];
  return *slot;
}

// A map that loses its last key goes too.
void erase_at(Json& object, const Path& path, std::size_t depth = 0) {
  const auto found = object.find(path[depth]);
  if (found == object.end()) return;
  const bool is_leaf = depth + 1 == path.size();
  if (!is_leaf) erase_at(*found, path, depth + 1);
  if (is_leaf || found->empty()) object.erase(found);
}

void decode_fields(const Json& tree, Path& path, Fields& fields) {
  if (tree.empty() && !path.empty()) fields.insert(path);
  for (const auto& [name, subtree] : members(tree)) {
    if (!name.starts_with("f:")) continue;
    path.push_back(name.substr(2));
    decode_fields(subtree, path, fields);
    path.pop_back();
  }
}

std::vector<Manager> managers_of(const Json& object) {
  std::vector<Manager> managers;
  for (const Json& entry : elements(at(object, "metadata", "managedFields"))) {
    Path path;
    managers.push_back({text_at(entry, "manager"), text_at(entry, "operation")});
    decode_fields(at(entry, "fieldsV1"), path, managers.back().fields);
  }
  return managers;
}

void set_managers(Json& object, const std::vector<Manager>& managers) {
  Json::array_t entries;
  for (const Manager& manager : managers) {
    if (manager.fields.empty()) continue;
    Json& entry = entries.emplace_back();
    entry["manager"] = manager.name;
    entry["operation"] = manager.operation;
    entry["fieldsType"] = "FieldsV1";
    for (const Path& path : manager.fields) slot_at(entry["fieldsV1"], path, "f:") = Json::object();
  }
  object["metadata"]["managedFields"] = std::move(entries);
}

Manager& entry_for(std::vector<Manager>& managers, const std::string& name, const std::string& operation) {
  const auto found = std::ranges::find_if(
      managers, [&](const Manager& manager) { return manager.name == name && manager.operation == operation; });
  return found != managers.end() ? *found : managers.emplace_back(Manager{name, operation});
}

void drop_changed_fields(std::vector<Manager>& managers, const Json& before, const Json& after) {
  for (Manager& manager : managers) {
    std::erase_if(manager.fields, [&](const Path& path) { return value_at(before, path) != value_at(after, path); });
  }
}

}  // namespace

std::optional<Json> json_patched(Json object, const Json& steps) {
  try {
    for (const Json& step : elements(steps)) {
      const bool tests_for_null = text_at(step, "op") == "test" && at(step, "value").is_null();
      if (tests_for_null && !object.contains(Json::json_pointer(text_at(step, "path")))) continue;
      object.patch_inplace(Json::array({step}));
    }
  } catch (const Json::exception&) {
    return std::nullopt;
  }
  return object;
}

Json applied(const Json& live, const Json& manifest, const std::string& manager) {
  Json object = live.is_null() ? manifest : live;
  std::vector<Manager> managers = managers_of(live);
  const Fields had = std::exchange(entry_for(managers, manager, "Apply").fields, {});
  Fields has = fields_of(manifest);
  for (const Path& path : had) {
    const auto owns_it = [&](const Manager& other) { return other.fields.contains(path); };
    if (!has.contains(path) && std::ranges::none_of(managers, owns_it)) erase_at(object, path);
  }
  for (const Path& path : has) slot_at(object, path) = value_at(manifest, path);
  drop_changed_fields(managers, live, object);
  entry_for(managers, manager, "Apply").fields = std::move(has);
  set_managers(object, managers);
  return object;
}

void track_update(const Json& live, Json& updated, const std::string& manager) {
  // A write may replace the managers. One that leaves them out keeps them.
  std::vector<Manager> managers = managers_of(at(updated, "metadata", "managedFields").is_null() ? live : updated);
  drop_changed_fields(managers, live, updated);
  Fields& taken = entry_for(managers, manager, "Update").fields;
  for (const Path& path : fields_of(updated)) {
    if (value_at(live, path) != value_at(updated, path)) taken.insert(path);
  }
  set_managers(updated, managers);
}

}  // namespace hubtether::sim
