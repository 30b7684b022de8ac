#include "hubtether/apply/refusal.h"

#include <algorithm>
#include <set>

#include "hubtether/core/text.h"

namespace hubtether::apply {
namespace {

const Json::array_t& causes_of(const Json& status) { return elements(at(status, "details", "causes")); }

// "spec.ports[1].name" as a path. A key may have dots in it, and only the object tells.
FieldPath parse_field(std::string_view field, const Json& object) {
  FieldPath path;
  while (!field.empty() && path.size() < max_json_depth) {
    const bool bracketed = field.starts_with('[');
    if (bracketed || field.starts_with('.')) field.remove_prefix(1);
    std::size_t size = std::min(field.find_first_of(bracketed ? "]" : ".["), field.size());
    for (const auto& [key, value] : members(field_at(object, path))) {
      const bool fits =
          field.starts_with(key) && (key.size() == field.size() || field.find_first_of(".[", key.size()) == key.size());
      if (!bracketed && fits) size = std::max(size, key.size());
    }
    path.emplace_back(field.substr(0, size));
    field.remove_prefix(std::min(bracketed ? size + 1 : size, field.size()));
  }
  return path;
}

struct ListKey {
  std::string list;
  std::vector<std::string> fields;  // none for a set of plain values
};

// From lines such as `.spec.ports: duplicate entries for key [port=80,protocol="TCP"]`.
std::vector<ListKey> repeated_keys(std::string_view message) {
  constexpr std::string_view phrase = ": duplicate entries for key [";
  std::vector<ListKey> keys;
  for (const std::string_view line : split(message, '\n')) {
    const auto found = line.find(phrase);
    if (found == std::string_view::npos) continue;
    const std::string_view where = line.substr(0, found);
    ListKey& key = keys.emplace_back(ListKey{std::string(where.substr(where.rfind('.') + 1))});
    for (const std::string_view part : split(line.substr(found + phrase.size()), ',')) {
      const auto equals = part.find('=');
      if (equals != 0 && equals != std::string_view::npos) key.fields.emplace_back(part.substr(0, equals));
    }
  }
  return keys;
}

Json without_repeats(const Json& list, const ListKey& key) {
  Json::array_t kept;
  std::set<std::string> seen;
  for (auto item = list.rbegin(); item != list.rend(); ++item) {
    Json identity = key.fields.empty() ? *item : Json();
    for (const std::string& field : key.fields) {
      identity[field] = field == "protocol" && !item->contains(field) ? Json("TCP") : at(*item, field);
    }
    if (seen.insert(dump(identity)).second) kept.push_back(*item);
  }
  std::ranges::reverse(kept);
  return kept;
}

// Of two variables with one name, a container gets the last. The first shows only if something expands it before that,
// or if the last may be missing.
bool is_shadowed(const Json& env, const Json& name) {
  const auto& variables = elements(env);
  const auto is_named = [&](const Json& variable) { return at(variable, "name") == name; };
  if (std::ranges::count_if(variables, is_named) == 1) return true;
  const auto last = std::find_if(variables.rbegin(), variables.rend(), is_named);
  const auto is_optional = [](const Json& source) { return is_true(at(source, "optional")); };
  return std::ranges::none_of(at(*last, "valueFrom"), is_optional) &&
         std::none_of(last, variables.rend(), [&](const Json& variable) {
           return text_at(variable, "value").find("$(" + text(name) + ")") != std::string::npos;
         });
}

bool means_the_same(const ListKey& key, const Json& list, const Json& unique) {
  return std::ranges::all_of(list, [&](const Json& item) {
    return key.list == "env" ? is_shadowed(list, at(item, "name")) : std::ranges::count(unique, item) > 0;
  });
}

void drop_repeats_in(Json& value, const ListKey& key, FieldPath& path, std::vector<Refusal::Repeating>& dropped) {
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) {
    path.push_back(item.key());
    if (item.key() != key.list || !item.value().is_array()) {
      drop_repeats_in(item.value(), key, path, dropped);
    } else if (Json unique = without_repeats(item.value(), key); unique != item.value()) {
      const bool is_redundant = means_the_same(key, item.value(), unique);
      dropped.push_back({path, std::exchange(item.value(), std::move(unique)), is_redundant});
    }
    path.pop_back();
  }
}

// The smallest part of the live object that has to be as wanted for this field to be valid.
FieldPath place_to_replace(FieldPath path, const Json& wanted, const Json& live) {
  for (std::size_t up = 1; up <= 2 && up < path.size(); ++up) {  // an item, or a field of one, clashes within its list
    if (field_at(live, FieldSteps(path).first(path.size() - up)).is_array())
      return {path.begin(), path.end() - std::ptrdiff_t(up)};
  }
  const FieldPath in_wanted = counterpart(path, live, wanted).value_or(path);
  const bool on_one_side = find_field(wanted, in_wanted) == nullptr || find_field(live, path) == nullptr;
  if (path.size() > 2 && on_one_side && find_field(wanted, parent_of(in_wanted)) != nullptr) {
    path.pop_back();  // it clashes with a field beside it that only the other side has
  }
  return path;
}

}  // namespace

bool Refusal::is_of_schema() const {
  return text_at(status_, "message").find("failed to create typed patch object") != std::string::npos;
}

bool Refusal::is_of_stored_schema() const {
  return !is_of_schema() && integer(at(status_, "code")) == 500 &&
         text_at(status_, "message").find("field not declared in schema") != std::string::npos;
}

std::vector<std::string> Refusal::fields() const {
  std::vector<std::string> fields;
  for (const Json& cause : causes_of(status_)) {
    const std::string& field = text_at(cause, "field");
    if (text_at(status_, "reason") == "Invalid" && !field.empty() && field != "<nil>") fields.push_back(field);
  }
  return fields;
}

bool Refusal::names_duplicate() const {
  return std::ranges::any_of(causes_of(status_),
                             [](const Json& cause) { return at(cause, "reason") == "FieldValueDuplicate"; });
}

bool Refusal::drop_nulls(Json& body) const {
  bool dropped = false;
  for (const std::string& field : fields()) {
    const FieldPath path = parse_field(field, body);
    const Json* value = find_field(body, path);
    if (value == nullptr || !value->is_null() || !field_at(body, parent_of(path)).is_object()) continue;
    erase_field(body, path);
    dropped = true;
  }
  return dropped;
}

std::vector<Refusal::Repeating> Refusal::drop_repeats(Json& body) const {
  std::vector<Repeating> dropped;
  FieldPath path;
  for (const ListKey& key : repeated_keys(text_at(status_, "message"))) drop_repeats_in(body, key, path, dropped);
  return dropped;
}

Json Refusal::replacements(const Json& wanted, const Json& live) const {
  std::set<FieldPath> places;
  for (const std::string& field : fields()) places.insert(place_to_replace(parse_field(field, live), wanted, live));
  Json steps = Json::array();
  const FieldPath* previous = nullptr;
  for (const FieldPath& place : places) {
    if (previous != nullptr && is_within(place, *previous)) continue;
    previous = &place;
    const auto in_wanted = counterpart(place, live, wanted);
    if (!in_wanted || place.front() == "metadata") return Json::array();
    const Json& value = field_at(wanted, *in_wanted);
    if (place.size() == 1 && value != Json::object()) return Json::array();  // too much of it may be someone else's
    if (!value.is_null()) {
      steps.push_back({{"op", "add"}, {"path", to_pointer(place)}, {"value", value}});
    } else if (find_field(live, place) != nullptr) {
      steps.push_back({{"op", "remove"}, {"path", to_pointer(place)}});
    }
  }
  return steps;
}

std::vector<std::string> drop_unknown_fields(Json& body, const std::vector<std::string>& warnings) {
  constexpr std::string_view phrase = "unknown field \"";
  std::vector<std::string> dropped;
  for (const std::string& warning : warnings) {
    if (!warning.starts_with(phrase)) continue;
    std::string field = warning.substr(phrase.size(), warning.rfind('"') - phrase.size());
    const FieldPath path = parse_field(field, body);
    if (path.empty() || find_field(body, path) == nullptr) continue;
    erase_field(body, path);
    dropped.push_back(std::move(field));
  }
  return dropped;
}

bool has_nulled_map(const Json& stored, const Json& sent) {
  if (sent.is_array()) {
    return std::ranges::mismatch(elements(stored), elements(sent), std::not_fn(has_nulled_map)).in2 !=
               elements(sent).end() &&
           stored.size() == sent.size();
  }
  return std::ranges::any_of(members(sent), [&](const auto& field) {
    const auto found = stored.find(field.first);
    if (found == stored.end()) return false;
    return found->is_null() ? field.second == Json::object() : has_nulled_map(*found, field.second);
  });
}

}  // namespace hubtether::apply
