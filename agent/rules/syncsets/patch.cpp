#include <algorithm>

#include "hubtether/core/yaml.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

// The field by which a strategic patch pairs the items of a built-in list; empty where it replaces the list.
std::string merge_key(const std::string& list, const Json& first_item) {
  static const std::map<std::string, std::string> keys{{"containers", "name"},
                                                       {"initContainers", "name"},
                                                       {"env", "name"},
                                                       {"volumes", "name"},
                                                       {"volumeMounts", "mountPath"},
                                                       {"volumeDevices", "devicePath"},
                                                       {"imagePullSecrets", "name"},
                                                       {"secrets", "name"},
                                                       {"hostAliases", "ip"},
                                                       {"topologySpreadConstraints", "topologyKey"},
                                                       {"resourceClaims", "name"},
                                                       {"schedulingGates", "name"},
                                                       {"webhooks", "name"},
                                                       {"matchConditions", "name"},
                                                       {"ownerReferences", "uid"}};
  if (list == "ports") return first_item.contains("containerPort") ? "containerPort" : "port";
  const auto found = keys.find(list);
  return found == keys.end() ? "" : found->second;
}

bool merge_strategically(Json& object, const Json& patch);

bool merge_items(Json& list, const Json& patch, const std::string& key) {
  if (!list.is_array()) list = Json::array();
  auto next = list.begin();  // as on the server, a new item goes in front, after the patch's previous one
  for (const Json& item : patch) {
    if (!item.contains(key)) return false;
    auto same = std::find_if(list.begin(), list.end(), [&](const Json& old) { return at(old, key) == item[key]; });
    if (text_at(item, "$patch") == "delete") {
      if (same != list.end()) next = list.erase(same);
      continue;
    }
    if (same == list.end()) same = list.insert(next, Json::object());
    if (!merge_strategically(*same, item)) return false;
    next = same + 1;
  }
  return true;
}

// False at a directive that takes the server's schema to follow.
bool merge_strategically(Json& object, const Json& patch) {
  if (!object.is_object()) object = Json::object();
  for (const auto& [name, value] : members(patch)) {
    if (name.starts_with('$') || name == "finalizers") return false;
    const std::string key = value.is_array() ? merge_key(name, value.empty() ? Json() : value.front()) : "";
    if (value.is_null()) {
      object.erase(name);
    } else if (value.is_object()) {
      if (!merge_strategically(object[name], value)) return false;
    } else if (!key.empty()) {
      if (!merge_items(object[name], value, key)) return false;
    } else {
      object[name] = value;
    }
  }
  return true;
}

// What a JSON pointer names, or null.
const Json& pointee(const Json& object, const std::string& path) {
  static const Json none;
  try {
    return object.at(Json::json_pointer(path));
  } catch (const Json::exception&) {
    return none;
  }
}

const Json& parent_of(const Json& object, const std::string& path) {
  return pointee(object, path.substr(0, path.rfind('/')));
}

// One step of a JSON patch. Copies and moves are left to the API server, which bounds what they may grow to.
bool take_step(Json& object, const Json& step) {
  const std::string& op = text_at(step, "op");
  const std::string& path = text_at(step, "path");
  if (op == "copy" || op == "move" || std::ranges::count(path, '/') > max_json_depth) return false;
  if (!parent_of(object, path).is_structured()) return false;
  try {
    object.patch_inplace(Json::array({step}));
    return true;
  } catch (const Json::exception&) {
    return false;
  }
}

// Sent again, such a step would fail, or lengthen a list at every change of the object.
bool is_done(const Json& object, const Json& step) {
  const std::string& op = text_at(step, "op");
  const std::string& path = text_at(step, "path");
  if (op == "remove") return path.starts_with('/') && pointee(object, path).is_null();
  return op == "add" && std::ranges::any_of(elements(parent_of(object, path)),
                                            [&](const Json& item) { return contains(item, at(step, "value")); });
}

bool apply_patch(Json& object, const Patch& patch) {
  if (patch.type == "strategic") return merge_strategically(object, patch.content);
  if (patch.type == "json") {
    return std::ranges::all_of(elements(patch.content), [&](const Json& step) { return take_step(object, step); });
  }
  object.merge_patch(patch.content);
  return true;
}

}  // namespace

Result<Patch> parse_patch(const std::string& type, const std::string& text) {
  Patch patch{type.empty() ? "strategic" : type};
  if (patch.type != "strategic" && patch.type != "merge" && patch.type != "json") {
    return fail("patchType must be strategic, merge or json");
  }
  Result<Json> content = parse_json(text);
  if (!content) content = parse_yaml(text);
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

std::string patch_body(Json live, const std::vector<Patch>& patches) {
  Json body = Json::array();
  bool known = live.is_object();  // whether `live` is still what the server would have at this point
  for (const Patch& patch : patches) {
    Json content = patch.type == "json" ? Json::array() : patch.content;
    if (patch.type != "json") known = known && apply_patch(live, patch);
    for (const Json& step : elements(patch.content)) {
      if (known && is_done(live, step)) continue;
      known = known && take_step(live, step);
      content.push_back(step);
    }
    body.push_back({{"type", patch.type}, {"patch", std::move(content)}});
  }
  return dump(body);
}

}  // namespace hubtether::rules::hive
