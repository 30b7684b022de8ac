#include "hubtether/rules/objects.h"

#include <algorithm>

#include "hubtether/core/guarded_patch.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"

namespace hubtether::rules {
namespace {

bool is_bookkeeping(const std::string& key) {
  return key.starts_with(marks::prefix) || key.starts_with("ha.kubeslice.io/") || key == marks::last_applied;
}

// The API server never stores stringData, so an object that kept it would differ from its stored form for ever.
void fold_string_data(Json& secret) {
  Json plain = at(secret, "stringData");
  erase_nulls(plain);
  if (!plain.is_object() || !std::ranges::all_of(plain, &Json::is_string)) return;  // the server names the mistake
  if (!secret["data"].is_object()) secret["data"] = Json::object();
  for (const auto& [key, value] : members(plain)) secret["data"][key] = base64_encode(text(value));
  secret.erase("stringData");
}

Desired entry(Side side, const Json& object, const Json& body, Mode mode, std::string source) {
  return {.key = key_of(side, object),
          .api_version = text_at(object, "apiVersion"),
          .body = dump(body),
          .mode = mode,
          .source = std::move(source)};
}

}  // namespace

bool is_relocating(const Json& object) { return at(object, "metadata", "annotations").contains(marks::relocate); }

const Json* find(const Collection& collection, const std::string& name) {
  const auto found = std::ranges::find(collection.objects, name, name_of);
  return found == collection.objects.end() ? nullptr : &*found;
}

Json projection(Json object, const std::vector<std::string>& fields) {
  if (fields.empty()) return object;
  Json kept = {{"apiVersion", at(object, "apiVersion")}, {"kind", at(object, "kind")}};
  kept["metadata"]["name"] = name_of(object);
  if (!namespace_of(object).empty()) kept["metadata"]["namespace"] = namespace_of(object);
  if (!defect_of(object).empty()) kept[defect_key] = defect_of(object);
  for (const std::string& field : fields) {
    if (const Json::json_pointer pointer(field); object.contains(pointer)) kept[pointer] = std::move(object[pointer]);
  }
  return kept;
}

Json portable(Json object) {
  if (!object.is_object()) return object;
  Json metadata = {{"name", name_of(object)}};
  if (!namespace_of(object).empty()) metadata["namespace"] = namespace_of(object);
  for (const char* section : {"labels", "annotations"}) {
    for (const auto& [key, value] : members(at(object, "metadata", section))) {
      if (!is_bookkeeping(key)) metadata[section][key] = value;
    }
  }
  object["metadata"] = std::move(metadata);
  object.erase("status");
  object.erase(defect_key);
  if (text_at(object, "kind") == "Secret" && text_at(object, "apiVersion") == "v1") fold_string_data(object);
  return object;
}

Desired own(Side side, const Json& object, std::string source) {
  Desired desired = entry(side, object, object, Mode::apply, std::move(source));
  if (desired.key.kind == "Namespace" || desired.key.kind == "CustomResourceDefinition") desired.wave = -1;
  return desired;
}

Desired create(Side side, const Json& object, std::string source) {
  Desired desired = entry(side, object, object, Mode::create, std::move(source));
  desired.key.subresource = "create";
  return desired;
}

std::optional<Desired> edit(Side side, const Json& live, const Json& wanted, std::string source,
                            const std::string& subresource) {
  Json patch = merge_diff(live, wanted);
  if (!subresource.empty())
    std::erase_if(patch.get_ref<Json::object_t&>(), [](const auto& field) { return field.first != "status"; });
  if (patch.empty()) return std::nullopt;
  Desired desired = entry(side, live, patch, Mode::edit, std::move(source));
  desired.key.subresource = subresource.empty() ? "edit" : subresource;
  desired.subresource = subresource;
  desired.version = version_of(live);
  Json after = live;
  after.merge_patch(std::exchange(patch, nullptr));
  const Json steps = Json::diff(live, std::exchange(after, nullptr));
  desired.guarded_body = dump_steps(guarded(live, steps));
  return desired;
}

void OutcomeSum::add(const Desired& entry, const Outcome& outcome) {
  const bool failed = outcome.state == Outcome::State::failed && !is_at_rest(entry.mode);
  if (outcome.state == Outcome::State::synced && !is_at_rest(entry.mode)) return;
  auto& first = failed ? first_failed_wave_ : first_pending_wave_;
  first = std::min(first.value_or(entry.wave), entry.wave);
  if (!failed) return;
  // An API server may quote the value that it refuses, and more people can read a report than a Secret.
  const bool secret = entry.key.kind == "Secret" && entry.key.group.empty();
  failures_.push_back(entry.key.str() + ": " +
                      (secret ? "it was not written; `hubtether status` says why" : outcome.message));
}

Outcome OutcomeSum::total() const {
  // What comes after a failed wave may wait for as long as that fails, and must not hide it.
  if (first_pending_wave_ && (!first_failed_wave_ || *first_pending_wave_ <= *first_failed_wave_)) return {};
  return {failures_.empty() ? Outcome::State::synced : Outcome::State::failed, join(failures_, "\n")};
}

void set_condition(Json& conditions, Json condition, WallTime now) {
  if (!conditions.is_array()) conditions = Json::array();
  condition["lastTransitionTime"] = format_time(now);
  const auto same_type = [&](const Json& other) { return at(other, "type") == at(condition, "type"); };
  const auto existing = std::find_if(conditions.begin(), conditions.end(), same_type);
  if (existing == conditions.end()) return conditions.push_back(std::move(condition));
  if (at(*existing, "status") == at(condition, "status") && existing->contains("lastTransitionTime"))
    condition["lastTransitionTime"] = (*existing)["lastTransitionTime"];
  *existing = std::move(condition);
}

}  // namespace hubtether::rules
