#include "hubtether/rules/objects.h"

#include <algorithm>

#include "hubtether/core/guarded_patch.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"

namespace hubtether::rules {
namespace {

bool is_bookkeeping(const std::string& key) {
  return key.starts_with(marks::prefix) || key.starts_with("ha.kubeslice.io/") ||
         key == "kubectl.kubernetes.io/last-applied-configuration";
}

// The API server never stores stringData, so an object that kept it would differ from its stored form for ever.
void fold_string_data(Json& secret) {
  const Json plain = at(secret, "stringData");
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

const Json* find(const Collection& collection, const std::string& name, const std::string& ns) {
  const auto found = std::ranges::find_if(collection.objects, [&](const Json& object) {
    return name_of(object) == name && (ns.empty() || namespace_of(object) == ns);
  });
  return found == collection.objects.end() ? nullptr : &*found;
}

Json portable_metadata(const Json& object) {
  Json metadata = {{"name", name_of(object)}};
  if (!namespace_of(object).empty()) metadata["namespace"] = namespace_of(object);
  for (const char* section : {"labels", "annotations"}) {
    for (const auto& [key, value] : members(at(object, "metadata", section))) {
      if (!is_bookkeeping(key)) metadata[section][key] = value;
    }
  }
  return metadata;
}

Json portable(Json object) {
  if (!object.is_object()) return object;
  object["metadata"] = portable_metadata(object);
  object.erase("status");
  object.erase(defect_key);
  object.erase(last_edit_key);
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
  desired.key.facet = "create";
  return desired;
}

std::optional<Desired> edit(Side side, const Json& live, const Json& wanted, std::string source,
                            const std::string& subresource) {
  Json patch = merge_diff(live, wanted);
  if (!subresource.empty()) patch = patch.contains("status") ? Json{{"status", patch["status"]}} : Json::object();
  if (patch.empty()) return std::nullopt;
  Desired desired = entry(side, live, patch, Mode::edit, std::move(source));
  desired.key.facet = subresource.empty() ? "edit" : subresource;
  desired.subresource = subresource;
  desired.version = version_of(live);
  Json after = live;
  after.merge_patch(patch);
  desired.guarded_body = dump(guarded(live, Json::diff(live, after)));
  return desired;
}

void set_condition(Json& conditions, Json condition, WallTime now) {
  if (!conditions.is_array()) conditions = Json::array();
  condition["lastTransitionTime"] = format_time(now);
  for (Json& existing : conditions) {
    if (at(existing, "type") != at(condition, "type")) continue;
    if (at(existing, "status") == at(condition, "status") && existing.contains("lastTransitionTime")) {
      condition["lastTransitionTime"] = existing["lastTransitionTime"];
    }
    existing = std::move(condition);
    return;
  }
  conditions.push_back(std::move(condition));
}

}  // namespace hubtether::rules
