// Kubernetes' strategic merge patch, for its built-in kinds.
#include <algorithm>

#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

constexpr std::string_view set_order = "$setElementOrder/", delete_values = "$deleteFromPrimitiveList/";

// Merges one value of a patch into an object. It gives up at whatever the API server would refuse.
class StrategicMerge {
 public:
  explicit StrategicMerge(const std::string& kind) : kind_(kind) {}

  // `field` is the name under which the map, or the list that holds it, is found.
  bool merge_map(Json& map, const Json& patch, const std::string& field) const {
    const std::string& directive = text_at(patch, "$patch");
    if (patch.contains("$patch") && directive != "replace" && directive != "delete") return false;
    const bool is_atomic = kind_ == "PodDisruptionBudget" && field == "selector";
    if (!map.is_object() || !directive.empty() || is_atomic) map = Json::object();
    if (directive == "delete") return true;
    if (patch.contains("$retainKeys") && !retain_keys(map, patch)) return false;
    const Json before = map;
    return std::ranges::all_of(members(patch),
                               [&](const auto& each) { return merge_field(map, each.first, each.second, field); }) &&
           std::ranges::all_of(members(patch), [&](const auto& each) {
             return follow_list_directive(map, before, each.first, each.second, field);
           });
  }

 private:
  static bool retain_keys(Json& map, const Json& patch) {
    const auto is_retained = [&](const std::string& key) {
      return std::ranges::count(elements(patch["$retainKeys"]), Json(key)) > 0;
    };
    std::erase_if(map.get_ref<Json::object_t&>(), [&](const auto& each) { return !is_retained(each.first); });
    return std::ranges::all_of(members(patch), [&](const auto& each) {
      return each.first.starts_with('$') || each.second.is_null() || is_retained(each.first);
    });
  }

  bool merge_field(Json& map, const std::string& name, const Json& value, const std::string& parent) const {
    if (name.starts_with('$'))
      return name == "$patch" || name == "$retainKeys" || name.starts_with(set_order) ||
             name.starts_with(delete_values);
    if (value.is_null() || (at(value, "$patch") == "delete" && !map.contains(name))) {
      map.erase(name);
      return true;
    }
    if (value.is_object()) return merge_map(map[name], value, name);
    const auto key = merge_key(kind_, parent, name);
    if (key && value.is_array()) return merge_list(map[name], value, name, *key);
    map[name] = value;
    return true;
  }

  bool follow_list_directive(Json& map, const Json& before, const std::string& directive, const Json& values,
                             const std::string& parent) const {
    const std::string name = directive.substr(directive.find('/') + 1);
    if (!directive.starts_with('$') || !at(map, name).is_array()) return true;
    if (directive.starts_with(delete_values)) {
      std::erase_if(map[name].get_ref<Json::array_t&>(),
                    [&](const Json& item) { return std::ranges::count(elements(values), item) > 0; });
      return true;
    }
    const auto key = merge_key(kind_, parent, name);
    if (key) map[name] = in_order(map[name], values, at(before, name), *key);
    return key.has_value();
  }

  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): like at(), it is given items that outlive the result
  static const Json& identity(const Json& item, const std::string& key) { return key.empty() ? item : at(item, key); }

  static std::size_t index_in(const Json& list, const Json& item, const std::string& key) {
    const auto same = [&](const Json& other) { return identity(other, key) == identity(item, key); };
    return std::ranges::find_if(elements(list), same) - elements(list).begin();
  }

  // The patch's items come in the patch's order. Another item goes before one of those only if it stood before it.
  static Json in_order(const Json& merged, const Json& patch, const Json& before, const std::string& key) {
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

  bool merge_list(Json& list, const Json& patch, const std::string& name, const std::string& key) const {
    Json::array_t items = elements(list);
    Json wanted = Json::array();
    for (const Json& item : patch) {
      const std::string& directive = text_at(item, "$patch");
      if (directive != "replace" && identity(item, key).is_null()) return false;
      if (directive.empty()) {
        wanted.push_back(item);
      } else if (directive == "replace" || directive == "delete") {
        std::erase_if(items, [&](const Json& old) {
          return directive == "replace" || identity(old, key) == identity(item, key);
        });
      } else {
        return false;
      }
    }
    const Json before = items;
    list = before;
    for (const Json& item : wanted) {
      const std::size_t index = index_in(list, item, key);
      if (index == list.size()) list.push_back(key.empty() ? item : Json());
      if (!key.empty() && !merge_map(list[index], item, name)) return false;
    }
    list = in_order(list, wanted, before, key);
    return true;
  }

  const std::string& kind_;
};

}  // namespace

std::optional<std::string> merge_key(const std::string& kind, const std::string& parent, const std::string& list) {
  static const std::map<std::string, std::string> keys{{"containers", "name"},
                                                       {"drivers", "name"},
                                                       {"env", "name"},
                                                       {"ephemeralContainers", "name"},
                                                       {"hostAliases", "ip"},
                                                       {"initContainers", "name"},
                                                       {"matchConditions", "name"},
                                                       {"ownerReferences", "uid"},
                                                       {"podCIDRs", ""},
                                                       {"resourceClaims", "name"},
                                                       {"schedulingGates", "name"},
                                                       {"secrets", "name"},
                                                       {"topologySpreadConstraints", "topologyKey"},
                                                       {"variables", "name"},
                                                       {"volumeDevices", "devicePath"},
                                                       {"volumeMounts", "mountPath"},
                                                       {"volumes", "name"},
                                                       {"webhooks", "name"}};
  if (list == "ports" && parent.ends_with("ontainers")) return "containerPort";
  if (list == "ports" && kind == "Service") return "port";
  if (list == "imagePullSecrets" && parent == "spec") return "name";
  if (list == "finalizers" && parent == "metadata") return "";
  const auto found = keys.find(list);
  return found == keys.end() ? std::nullopt : std::optional(found->second);
}

bool merge_strategically(Json& object, const Json& patch) {
  const std::string kind = text_at(object, "kind");
  return StrategicMerge(kind).merge_map(object, patch, "");
}

}  // namespace hubtether::rules::hive
