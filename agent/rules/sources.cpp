#include "hubtether/rules/sources.h"

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/objects.h"
#include "mirror/allocated.h"

namespace hubtether::rules {

SourceRef SourceRef::of(const Json& object) {
  return {text_at(object, "apiVersion"), text_at(object, "kind"), namespace_of(object), name_of(object)};
}

Key SourceRef::key() const { return {Side::hub, group_of(api_version), kind, ns, name}; }

Labels labels_of(const Json& object) {
  Labels labels;
  for (const auto& [key, value] : members(at(object, "metadata", "labels"))) labels[key] = text(value);
  return labels;
}

Json authored_part(Json source) {
  Json ours = Json::object();
  for (const char* section : {"labels", "annotations"}) {
    for (const auto& [key, value] : members(at(source, "metadata", section))) {
      if (key.starts_with(marks::prefix) && key != marks::copied) ours[section][key] = value;
    }
  }
  drop_allocated(key_of(Side::hub, source), source);
  source = portable(std::move(source));
  source["metadata"].merge_patch(ours);
  return source;
}

Digest content_of_source(Json source) { return Digest::of(dump(authored_part(std::move(source)))); }

Digest seen_by(const Rule& rule, Json source) {
  if (!rule.each) return content_of_source(std::move(source));
  const SourceResult result = rule.each->render(std::move(source));
  return result.objects.empty() ? Digest() : Digest::of(result.objects.front().body);
}

Json Offer::to_json() const {
  return {{"rule", rule},        {"apiVersion", source.api_version}, {"kind", source.kind}, {"namespace", source.ns},
          {"name", source.name}, {"replaces", replaces.hex()},       {"doubt", doubt},      {"manifest", manifest}};
}

Offer Offer::from_json(const Json& json) {
  return {text_at(json, "rule"),
          {text_at(json, "apiVersion"), text_at(json, "kind"), text_at(json, "namespace"), text_at(json, "name")},
          at(json, "manifest"),
          Digest::from_hex(text_at(json, "replaces")),
          text_at(json, "doubt")};
}

}  // namespace hubtether::rules
