// The world's values as an API server would send them, for the production code to read.
#pragma once

#include "hubtether/core/json.h"
#include "hubtether/core/marks.h"
#include "world.h"

namespace hubtether::sim {

inline constexpr const char* agent_namespace = "hubtether";
inline constexpr const char* synced_namespace = "apps";
inline constexpr const char* rule_name = "config";

inline std::string endpoint_of(HubId hub) { return std::string("https://") + hub_name(hub); }

inline Json to_object(const Record& record) {
  Json object;
  if (record.claim) {
    Json& claim = object["status"]["activeController"];
    claim["endpoint"] = endpoint_of(record.claim->hub);
    claim["activeIdentity"] = hub_name(record.claim->hub);
    claim["lastUpdated"] = format_time({record.claim->date});
  }
  Json& annotations = object["metadata"]["annotations"];
  if (record.relocation != Stage::none)
    annotations[marks::relocate] = std::string("move/") + stage_name(record.relocation);
  if (record.paused) annotations["hive.openshift.io/syncset-pause"] = "true";
  return object;
}

template <typename T>
Json config_map(const Version<T>& version) {
  Json object;
  object["apiVersion"] = "v1";
  object["kind"] = "ConfigMap";
  object["data"]["content"] = std::to_string(version.value.content);
  Json& metadata = object["metadata"];
  metadata["namespace"] = synced_namespace;
  metadata["name"] = std::to_string(version.key);
  metadata["resourceVersion"] = std::to_string(version.serial);
  return object;
}

inline Json to_object(const Version<Source>& source) {
  Json object = config_map(source);
  if (source.value.relocating) object["metadata"]["annotations"][marks::relocate] = "move/outgoing";
  return object;
}

inline Json to_object(const Version<Copy>& copy) {
  Json object = config_map(copy);
  Json& metadata = object["metadata"];
  metadata["uid"] = std::to_string(copy.value.uid);
  if (!copy.value.digest.empty()) {
    metadata["labels"][marks::agent_label] = agent_namespace;
    Json& annotations = metadata["annotations"];
    annotations[marks::rule] = rule_name;
    annotations[marks::object] = std::string("ConfigMap ") + synced_namespace + "/" + std::to_string(copy.key);
    annotations[marks::digest] = copy.value.digest;
  }
  if (copy.value.owned) {
    Json& entry = metadata["managedFields"][0];
    entry["manager"] = marks::field_manager;
    entry["operation"] = "Apply";
    entry["fieldsV1"]["f:data"]["f:content"] = Json::object();
  }
  return object;
}

}  // namespace hubtether::sim
