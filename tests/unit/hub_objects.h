// A small fleet file, and objects as its hubs would have them.
#pragma once

#include "hubtether/core/marks.h"
#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

inline FleetFile fleet_with_shared_bundles() {
  return FleetFile::parse("fleet.yaml", R"(
cluster: {apiVersion: v1, kind: ConfigMap, namespace: fleet}
hubs: [{name: a, endpoint: 'https://a.test'}, {name: b, endpoint: 'https://b.test'}]
sync:
  - {name: own, mirror: {apiVersion: v1, kind: ConfigMap, namespace: 'own-${worker}', toNamespace: apps}}
  - {name: beside, mirror: {apiVersion: v1, kind: ConfigMap, labelSelector: 'for=${worker}', toNamespace: more}}
  - {name: keys, mirror: {apiVersion: v1, kind: Secret, namespace: 'own-${worker}', toNamespace: apps}}
  - {name: apps, bundle: {namespace: shared}}
)")
      .value();
}

inline Json source_on_hub(const std::string& ns, const std::string& name, const std::string& value) {
  Json object = {{"apiVersion", "v1"},
                 {"kind", "ConfigMap"},
                 {"metadata", {{"namespace", ns}, {"name", name}}},
                 {"data", {{"value", value}}}};
  if (ns == "shared") object["metadata"]["labels"][marks::bundle_label] = "true";
  return object;
}

inline Json record_on_hub(const FleetFile& file, const std::string& worker, std::size_t naming, std::int64_t date,
                          const std::string& ring = "main") {
  Json record = source_on_hub("fleet", worker, "");
  const election::Claim claim = claim_of(file.common().election_settings().hubs[naming], WallTime{date});
  record["metadata"]["annotations"][marks::claim] = dump(to_json(claim));
  record["metadata"]["labels"] = {{marks::enrolled_label, file.enrollment_of(worker)}, {"ring", ring}};
  return record;
}

}  // namespace hubtether::fleet
