#include "hubtether/apply/json_patch.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "hubtether/core/digest.h"
#include "hubtether/core/guarded_patch.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"

namespace hubtether::apply {
namespace {

// How many of each item these lists have. An item with a name stays the same item when its other fields change.
std::map<std::string, std::size_t> count_items(const Json& object, const std::set<FieldPath>& lists) {
  std::map<std::string, std::size_t> counts;
  for (const FieldPath& list : lists) {
    for (const Json& item : elements(field_at(object, list))) {
      ++counts[Digest::of(to_pointer(list) + dump(item.contains("name") ? item["name"] : item)).hex().substr(0, 12)];
    }
  }
  return counts;
}

// Whether what `longer` has in addition is one run of items, and `list` has that run already.
bool repeats_a_run(const Json::array_t& list, const Json::array_t& longer) {
  if (longer.size() <= list.size()) return false;
  const auto [rest, run] = std::ranges::mismatch(list, longer);
  const auto run_end = run + (std::ssize(longer) - std::ssize(list));
  return std::equal(rest, list.end(), run_end) && std::search(list.begin(), list.end(), run, run_end) != list.end();
}

}  // namespace

JsonPatch::JsonPatch(const Json& steps, const std::string& id, const Json& live)
    : steps_(steps), live_(live), mark_(std::string(marks::patch_prefix) + id) {
  std::vector<FieldPath> overwritten;  // what happens inside these afterwards comes out the same each time
  for (const Json& step : elements(steps)) {
    const std::string& op = text_at(step, "op");
    std::vector<FieldPath> paths{path_in(step)};
    if (op == "move") paths.push_back(path_in(step, "from"));
    for (const FieldPath& path : paths) {
      const auto encloses = [&](const FieldPath& outer) { return is_within(path, outer); };
      if (op == "test" || path.empty() || std::ranges::any_of(overwritten, encloses)) continue;
      if (op != "replace" && field_at(live, parent_of(path)).is_array()) {
        resized_.emplace(path.begin(), path.end() - 1);
        if (path.back() != "-") shifted_.emplace(path.begin(), path.end() - 1);
      } else {
        overwritten.push_back(path);
      }
    }
  }
}

// The mark is a list such as "3fa9c1d07b22>=1,90be4410cc7d<=0": bounds on the count of each item that came or went.
JsonPatch::Effect JsonPatch::recorded_effect() const {
  const Json& mark = at(live_, "metadata", "annotations", mark_);
  if (mark.is_null() || resized_.empty()) return Effect::unrecorded;
  auto counts = count_items(live_, resized_);
  std::size_t met = 0, unmet = 0;
  for (const std::string_view bound : split(text(mark), ',')) {
    const auto sign = bound.find_first_of("<>");
    if (sign == std::string_view::npos) continue;
    const std::size_t count = counts[std::string(bound.substr(0, sign))];
    const auto limit = parse_unsigned(bound.substr(bound.find('=') + 1)).value_or(0);
    ++((bound[sign] == '>' ? count >= limit : count <= limit) ? met : unmet);
  }
  return unmet == 0 ? Effect::there : met == 0 ? Effect::gone : Effect::partly_there;
}

Json JsonPatch::repeatable_steps() const {
  Json steps = Json::array();
  for (const Json& step : elements(steps_)) {
    const FieldPath path = path_in(step);
    const auto touches = [&](const FieldPath& list) {
      const bool sets_in_place =
          at(step, "op") == "replace" || (at(step, "op") != "test" && path.size() > list.size() + 1);
      return is_within(list, path) || (is_within(path, list) && (!sets_in_place || shifted_.contains(list)));
    };
    const bool done = at(step, "op") == "remove" && find_field(live_, path) == nullptr;
    if (!done && !step.contains("from") && std::ranges::none_of(resized_, touches)) steps.push_back(step);
  }
  return steps;
}

bool JsonPatch::shows_effect_of(std::size_t index) const {
  const Json& step = steps_[index];
  const std::string& op = text_at(step, "op");
  const FieldPath path = path_in(step);
  if (path.empty()) return false;
  const Json& parent = field_at(live_, parent_of(path));
  const auto has_item = [&](const Json& value) {
    return std::ranges::any_of(elements(parent), [&](const Json& item) { return contains(item, value); });
  };
  const Json* now = find_field(live_, path);
  if (op == "add" && parent.is_array()) return has_item(at(step, "value"));
  if (op == "add" || op == "replace") return now != nullptr && contains(*now, at(step, "value"));
  if (op == "move") return now != nullptr && find_field(live_, path_in(step, "from")) == nullptr;
  if (op == "copy") return now != nullptr && *now == field_at(live_, path_in(step, "from"));
  if (op != "remove" || now == nullptr) return op == "remove";

  // Another item has moved up to this index. Only a test that went before says which was meant.
  return parent.is_array() && std::ranges::any_of(elements(steps_), [&](const Json& test) {
           const FieldPath tested = path_in(test);
           if (at(test, "op") != "test" || !is_within(tested, path)) return false;
           Json meant;
           return set_field(meant, FieldSteps(tested).subspan(path.size()), at(test, "value")) && !has_item(meant);
         });
}

bool JsonPatch::shows_effect() const {
  bool found = false;
  for (std::size_t index = 0; index < elements(steps_).size(); ++index) {
    if (at(steps_[index], "op") == "test") continue;
    const FieldPath path = path_in(steps_[index]);
    const auto overwrites = [&](const Json& later) {
      return at(later, "op") != "test" && !text_at(later, "path").ends_with("/-") && is_within(path, path_in(later));
    };
    const bool stands = std::none_of(steps_.begin() + std::ptrdiff_t(index) + 1, steps_.end(), overwrites);
    if (stands && !shows_effect_of(index)) return false;
    found = true;
  }
  return found;
}

std::optional<Json> JsonPatch::without_repeats(Json after) const {
  for (const FieldPath& list : resized_) {
    if (!repeats_a_run(elements(field_at(live_, list)), elements(field_at(after, list)))) return std::nullopt;
    set_field(after, list, field_at(live_, list));
  }
  return after;
}

Json JsonPatch::with_mark(Json steps, const Json& after) const {
  auto before = count_items(live_, resized_), counts = count_items(after, resized_);
  for (const auto& [item, count] : before) counts.try_emplace(item, 0);
  std::vector<std::string> bounds;
  for (const auto& [item, count] : counts) {
    if (count != before[item]) bounds.push_back(fmt::format("{}{}={}", item, count > before[item] ? '>' : '<', count));
  }
  const auto add = [&](const FieldPath& path, Json value) {
    steps.push_back({{"op", "add"}, {"path", to_pointer(path)}, {"value", std::move(value)}});
  };
  if (is_blank(at(after, "metadata", "annotations"))) add({"metadata", "annotations"}, Json::object());
  add({"metadata", "annotations", mark_}, join(bounds, ","));
  return steps;
}

std::optional<Json> keep_patch_marks(const Json& live, Json& after) {
  bool erased = false;
  for (const auto& [name, value] : members(at(live, "metadata", "annotations"))) {
    if (name.starts_with(marks::patch_prefix)) erased |= after["metadata"]["annotations"].emplace(name, value).second;
  }
  if (!erased) return std::nullopt;
  return content_steps(live, after);
}

}  // namespace hubtether::apply
