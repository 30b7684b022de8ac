// Where patches of one object set the same field, the last wins.
#include <algorithm>

#include "hubtether/core/digest.h"
#include "hubtether/core/field_path.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

// Applies a patch and skips the steps that fail: it may have been applied already, so a removal may find nothing.
void impose(Json& object, const Patch& patch) {
  if (patch.type != "json") object = patched(object, {patch}).value_or(object);
  for (const Json& step : elements(patch.content)) take_step(object, step);
}

// `mine` is the object after the patch, and `last` is that after the later patches too.
void give_way(Json& patch, const Json& mine, const Json& last, const std::string& kind, const std::string& field,
              bool strategic) {
  for (auto& [name, value] : patch.get_ref<Json::object_t&>()) {
    const Json &my_value = at(mine, name), &last_value = at(last, name);
    if (my_value == last_value) continue;
    const auto key = strategic && value.is_array() ? merge_key(kind, field, name) : std::nullopt;
    if (value.is_object() && last_value.is_object()) {
      give_way(value, my_value, last_value, kind, name, strategic);
    } else if (!key) {
      value = last_value;
    } else {
      const auto twin_in = [&](const Json& list, const Json& item) {
        const auto same = [&](const Json& other) {
          return key->empty() ? other == item : at(other, *key) == at(item, *key);
        };
        const auto found = std::ranges::find_if(elements(list), same);
        return found == elements(list).end() ? Json() : *found;
      };
      std::erase_if(value.get_ref<Json::array_t&>(), [&](const Json& item) {
        return twin_in(my_value, item).is_null() != twin_in(last_value, item).is_null();
      });
      for (Json& item : value) {
        if (item.is_object()) give_way(item, twin_in(my_value, item), twin_in(last_value, item), kind, name, strategic);
      }
    }
  }
}

// Where a later patch has lengthened or shortened a list on the way, an index no longer says which item is meant.
bool has_shifted(FieldSteps path, const Json& mine, const Json& last) {
  for (std::size_t depth = 0; depth < path.size(); ++depth) {
    const Json& list = field_at(last, path.first(depth));
    if (list.is_array() && list.size() != field_at(mine, path.first(depth)).size()) return true;
  }
  return false;
}

std::optional<Json> step_giving_way(Json step, const Json& mine, const Json& last) {
  const std::string op = text_at(step, "op");
  const auto path = parse_pointer(text_at(step, "path"));
  if (!path || path->empty() || (op != "add" && op != "replace" && op != "remove")) return step;
  if (op != "replace" && field_at(mine, parent_of(*path)).is_array()) {
    const auto has_item = [&](const Json& object) {
      const auto same = [&](const Json& item) {
        return item.contains("name") ? item["name"] == at(step, "value", "name") : item == at(step, "value");
      };
      return std::ranges::any_of(elements(field_at(object, parent_of(*path))), same);
    };
    return op == "add" && has_item(mine) && !has_item(last) ? std::nullopt : std::optional(step);
  }
  const Json& last_value = field_at(last, *path);
  if (field_at(mine, *path) == last_value || has_shifted(*path, mine, last)) return step;
  if (op == "remove" || last_value.is_null()) return std::nullopt;
  step["value"] = last_value;
  return step;
}

}  // namespace

Json patch_to_send(const Patch& patch, const Json& live, std::span<const Patch> later) {
  Json sent = {{"type", patch.type}, {"patch", patch.content}};
  if (patch.type == "json") sent["id"] = Digest::of(dump(patch.content)).hex().substr(0, 16);
  if (later.empty() || live.is_null()) return sent;

  Json mine = live;
  impose(mine, patch);
  Json last = mine;
  for (const Patch& each : later) impose(last, each);
  if (patch.type != "json") {
    give_way(sent["patch"], mine, last, text_at(live, "kind"), "", patch.type == "strategic");
    return sent;
  }
  sent["patch"].clear();
  for (const Json& step : patch.content) {
    if (auto kept = step_giving_way(step, mine, last)) sent["patch"].push_back(std::move(*kept));
  }
  return sent;
}

}  // namespace hubtether::rules::hive
