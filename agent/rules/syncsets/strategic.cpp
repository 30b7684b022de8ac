// Kubernetes' strategic merge patch, for its built-in kinds. It gives up at whatever the API server would refuse.
#include <algorithm>

#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

constexpr std::string_view set_order = "$setElementOrder/", delete_values = "$deleteFromPrimitiveList/";

// `field` is the name under which the map, or the list that holds it, is found.
bool merge_map(const std::string& kind, Json& map, const Json& patch, const std::string& field);

// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): like at(), it is given items that outlive the result
const Json& identity(const Json& item, const std::string& key) { return key.empty() ? item : at(item, key); }

std::size_t index_in(const Json& list, const Json& item, const std::string& key) {
  const auto same = [&](const Json& other) { return identity(other, key) == identity(item, key); };
  return std::ranges::find_if(elements(list), same) - elements(list).begin();
}

// The patch's items come in the patch's order. Another item goes before one of those only if it stood before it.
Json in_order(const Json& merged, const Json& patch, const Json& before, const std::string& key) {
  std::multimap<std::size_t, const Json*> named, others;  // by their places in the patch, and before it
  for (const Json& item : merged) {
    const std::size_t place = index_in(patch, item, key);
    place < patch.size() ? named.emplace(place, &item) : others.emplace(index_in(before, item, key), &item);
  }
  Json ordered = Json::array();
  auto other = others.begin();
  for (const auto& [place, item] : named) {
    const std::size_t stood_at = index_in(before, *item, key);
    for (; other != others.end() && stood_at < before.size() && other->first < stood_at; ++other)
      ordered.push_back(*other->second);
    ordered.push_back(*item);
  }
  for (; other != others.end(); ++other) ordered.push_back(*other->second);
  return ordered;
}

bool merge_list(const std::string& kind, Json& list, const Json& patch, const std::string& name,
                const std::string& key) {
  Json::array_t items = elements(list);
  Json wanted = Json::array();
  for (const Json& item : patch) {
    const std::string& directive = text_at(item, "$patch");
    if (directive != "replace" && identity(item, key).is_null()) return false;
    if (!directive.empty() && directive != "replace" && directive != "delete") return false;
    if (directive.empty()) wanted.push_back(item);
    if (directive == "replace") items.clear();
    if (directive == "delete")
      std::erase_if(items, [&](const Json& old) { return identity(old, key) == identity(item, key); });
  }
  const Json before = items;
  list = before;
  for (const Json& item : wanted) {
    const std::size_t index = index_in(list, item, key);
    if (index == list.size()) list.push_back(key.empty() ? item : Json());
    if (!key.empty() && !merge_map(kind, list[index], item, name)) return false;
  }
  list = in_order(list, wanted, before, key);
  return true;
}

bool retain_keys(Json& map, const Json& patch) {
  const auto is_retained = [&](const std::string& key) {
    return std::ranges::count(elements(patch["$retainKeys"]), Json(key)) > 0;
  };
  std::erase_if(map.get_ref<Json::object_t&>(), [&](const auto& each) { return !is_retained(each.first); });
  return std::ranges::all_of(members(patch), [&](const auto& each) {
    return each.first.starts_with('$') || each.second.is_null() || is_retained(each.first);
  });
}

bool merge_field(const std::string& kind, Json& map, const std::string& name, const Json& value,
                 const std::string& parent) {
  if (name.starts_with('$'))
    return name == "$patch" || name == "$retainKeys" || name.starts_with(set_order) || name.starts_with(delete_values);
  if (value.is_null() || (at(value, "$patch") == "delete" && !map.contains(name))) {
    map.erase(name);
    return true;
  }
  if (value.is_object()) return merge_map(kind, map[name], value, name);
  const auto key = merge_key(kind, parent, name);
  if (key && value.is_array()) return merge_list(kind, map[name], value, name, *key);
  map[name] = value;
  return true;
}

bool follow_list_directive(const std::string& kind, Json& map, const Json& before, const std::string& directive,
                           const Json& values, const std::string& parent) {
  const std::string name = directive.substr(directive.find('/') + 1);
  if (!directive.starts_with('$') || !at(map, name).is_array()) return true;
  if (directive.starts_with(delete_values)) {
    std::erase_if(map[name].get_ref<Json::array_t&>(),
                  [&](const Json& item) { return std::ranges::count(elements(values), item) > 0; });
    return true;
  }
  const auto key = merge_key(kind, parent, name);
  if (key) map[name] = in_order(map[name], values, at(before, name), *key);
  return key.has_value();
}

bool merge_map(const std::string& kind, Json& map, const Json& patch, const std::string& field) {
  const std::string& directive = text_at(patch, "$patch");
  if (patch.contains("$patch") && directive != "replace" && directive != "delete") return false;
  const bool is_atomic = kind == "PodDisruptionBudget" && field == "selector";
  if (!map.is_object() || !directive.empty() || is_atomic) map = Json::object();
  if (directive == "delete") return true;
  if (patch.contains("$retainKeys") && !retain_keys(map, patch)) return false;
  const Json before = map;
  const auto merge = [&](const auto& each) { return merge_field(kind, map, each.first, each.second, field); };
  const auto follow = [&](const auto& each) {
    return follow_list_directive(kind, map, before, each.first, each.second, field);
  };
  return std::ranges::all_of(members(patch), merge) && std::ranges::all_of(members(patch), follow);
}

}  // namespace

std::optional<std::string> merge_key(const std::string& kind, const std::string& parent, const std::string& list) {
  static const std::set<std::string> by_name{
      "containers",     "drivers",         "env",     "ephemeralContainers", "initContainers", "matchConditions",
      "resourceClaims", "schedulingGates", "secrets", "variables",           "volumes",        "webhooks"};
  if (by_name.contains(list) || (list == "imagePullSecrets" && parent == "spec")) return "name";
  if (list == "podCIDRs" || (list == "finalizers" && parent == "metadata")) return "";
  if (list == "ports" && parent.ends_with("ontainers")) return "containerPort";
  if (list == "ports" && kind == "Service") return "port";
  if (list == "hostAliases") return "ip";
  if (list == "ownerReferences") return "uid";
  if (list == "topologySpreadConstraints") return "topologyKey";
  if (list == "volumeDevices") return "devicePath";
  if (list == "volumeMounts") return "mountPath";
  return std::nullopt;
}

bool merge_strategically(Json& object, const Json& patch) {
  const std::string kind = text_at(object, "kind");
  return merge_map(kind, object, patch, "");
}

}  // namespace hubtether::rules::hive
