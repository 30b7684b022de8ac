// A hub with a ClusterDeployment, for the tests of the syncSets rule.
#pragma once

#include <gmock/gmock.h>

#include "fake_inputs.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::rules {

class SyncSetFixture : public testing::Test {
 protected:
  FakeInputs world;

  SyncSetFixture() {
    world.the_record = R"({"apiVersion": "hive.openshift.io/v1", "kind": "ClusterDeployment",
      "metadata": {"namespace": "project", "name": "worker-1", "uid": "u-1", "labels": {"region": "north", "size": "3"}}})"_json;
    world.namespaced_kinds = {{"ConfigMap", true}, {"Secret", true}, {"Deployment", true}, {"Namespace", false}};
  }

  static Json config_map(const std::string& name, const std::string& value = "1") {
    return {{"apiVersion", "v1"},
            {"kind", "ConfigMap"},
            {"metadata", {{"namespace", "apps"}, {"name", name}}},
            {"data", {{"value", value}}}};
  }

  static Json list(const Json& only) { return Json::array({only}); }

  static Json patch_of(const Json& target, const std::string& type, const std::string& patch) {
    return {{"apiVersion", target["apiVersion"]},
            {"kind", target["kind"]},
            {"namespace", namespace_of(target)},
            {"name", name_of(target)},
            {"patchType", type},
            {"patch", patch}};
  }

  // Stores a SyncSet for this cluster, in Sync mode unless `spec` says otherwise.
  void sync_set(const std::string& name, Json spec, Json metadata = Json::object()) {
    spec.emplace("clusterDeploymentRefs", list({{"name", "worker-1"}}));
    metadata["namespace"] = "project";
    store_set("SyncSet", name, std::move(spec), std::move(metadata));
  }

  void selector_set(const std::string& name, Json spec) { store_set("SelectorSyncSet", name, std::move(spec), {}); }

  static Json relocating() { return {{"annotations", {{"hive.openshift.io/relocate", "move/outgoing"}}}}; }
  static Json terminating() { return {{"deletionTimestamp", "2026-01-01T00:00:00Z"}}; }

  Rendering render() { return world.render(sync_sets("hive", "project")); }

  // What is wanted on the worker.
  std::vector<Desired> entries() {
    std::vector<Desired> all = objects_of(render());
    std::erase_if(all, [](const Desired& entry) { return entry.key.side == Side::hub; });
    return all;
  }

  std::vector<std::string> wanted() {
    std::vector<std::string> keys;
    for (const Desired& entry : entries()) keys.push_back(entry.key.str());
    return keys;
  }

  Desired only_entry() {
    const std::vector<Desired> all = entries();
    EXPECT_EQ(all.size(), 1U);
    return all.at(0);
  }

  Json only_body() { return Json::parse(only_entry().body); }
  std::string failure(const std::string& source = "SyncSet/base") { return errors_of(render())[source]; }

 private:
  void store_set(const std::string& kind, const std::string& name, Json spec, Json metadata) {
    spec.emplace("resourceApplyMode", "Sync");
    metadata["name"] = name;
    metadata["generation"] = integer(at(world.get(Side::hub, kind, name), "metadata", "generation")) + 1;
    world.put(Side::hub,
              {{"apiVersion", "hive.openshift.io/v1"}, {"kind", kind}, {"metadata", metadata}, {"spec", spec}});
  }
};

}  // namespace hubtether::rules
