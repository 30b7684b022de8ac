#include "syncset_fixture.h"

namespace hubtether::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class SyncSetPatches : public SyncSetFixture {
 protected:
  const Json theirs = config_map("theirs");
  const Json web = R"({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "apps", "name": "web"},
    "spec": {"template": {"spec": {"containers": [
      {"name": "main", "image": "main:1", "args": ["-a"], "ports": [{"containerPort": 80}]},
      {"name": "side", "image": "side:1"}]}}}})"_json;

  SyncSetPatches() { world.put(Side::worker, theirs); }

  // The steps that a JSON patch of someone else's `web` is sent with.
  Json steps_sent(const std::string& patch) {
    world.put(Side::worker, web);
    sync_set("base", {{"patches", list(patch_of(web, "json", patch))}});
    return only_body()[0]["patch"];
  }
};

TEST_F(SyncSetPatches, OfOneObjectAreOneEntryInOrderAtTheVersionRead) {
  sync_set("base", {{"patches",
                     {patch_of(theirs, "", R"({"data": {"a": "1"}})"), patch_of(theirs, "merge", "data:\n  b: '2'\n"),
                      patch_of(theirs, "json", "- {op: replace, path: /data/a, value: three}")}}});
  EXPECT_EQ(only_entry().mode, Mode::patch);
  EXPECT_EQ(only_entry().version,
            text_at(world.get(Side::worker, "ConfigMap", "theirs"), "metadata", "resourceVersion"));
  EXPECT_EQ(only_body(), R"([{"type": "strategic", "patch": {"data": {"a": "1"}}},
                             {"type": "merge", "patch": {"data": {"b": "2"}}},
                             {"type": "json", "patch": [{"op": "replace", "path": "/data/a", "value": "three"}]}])"_json);
}

TEST_F(SyncSetPatches, TwoSetsMayPatchOneObject) {
  sync_set("base", {{"patches", list(patch_of(theirs, "merge", "{}"))}});
  selector_set("base", {{"patches", list(patch_of(theirs, "merge", "{}"))}});
  ASSERT_EQ(entries().size(), 2U);
  EXPECT_NE(entries()[0].key, entries()[1].key);
}

TEST_F(SyncSetPatches, WithNoNamespaceTheyGoToTheDefaultOne) {
  const Json account = R"({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "builder"}})"_json;
  for (const char* ns : {"apps", "default"}) {
    Json stored = account;
    stored["metadata"]["namespace"] = ns;
    world.put(Side::worker, stored);
  }
  sync_set("base", {{"patches", list(patch_of(account, "merge", "{}"))}});
  EXPECT_THAT(wanted(), ElementsAre("ServiceAccount default/builder"));
}

TEST_F(SyncSetPatches, NoneIsSentWhileItsTargetCannotBeRead) {
  sync_set("base", {{"patches", list(patch_of(theirs, "merge", "{}"))}});
  world.kind_states["ConfigMap"] = Collection::State::failed;
  EXPECT_THAT(entries(), testing::IsEmpty());
  EXPECT_THAT(failure(), testing::HasSubstr("cannot be read"));
}

TEST_F(SyncSetPatches, AMissingTargetIsStillTriedSoThatItFailsByName) {
  sync_set("base",
           {{"patches", list(patch_of(config_map("absent"), "json", R"([{"op": "remove", "path": "/data"}])"))}});
  EXPECT_EQ(only_entry().version, "");
  EXPECT_EQ(only_body()[0]["patch"].size(), 1U);
}

TEST_F(SyncSetPatches, TemplatesAreFilledInBeforeParsingSoTheyCanGiveANumber) {
  sync_set("base", {{"patches", list(patch_of(web, "merge", R"({"spec": {"replicas": {{ fromCDLabel "size" }}}})"))},
                    {"enablePatchTemplates", true}});
  EXPECT_EQ(only_body()[0]["patch"]["spec"]["replicas"], 3);
}

TEST_F(SyncSetPatches, AMalformedOneFailsTheSet) {
  const std::vector<std::array<const char*, 3>> cases{{"fancy", "{}", "patches[0]: patchType must be"},
                                                      {"merge", "{unclosed: [", "neither JSON nor YAML"},
                                                      {"merge", "[]", "must be a map"},
                                                      {"json", "{}", "must be a list"},
                                                      {"merge", "a: {{ .b }}", "the only template"}};
  for (const auto& [type, patch, message] : cases) {
    sync_set("base", {{"resources", list(config_map("x"))},
                      {"patches", list(patch_of(theirs, type, patch))},
                      {"enablePatchTemplates", true}});
    EXPECT_THAT(failure(), HasSubstr(message));
    EXPECT_THAT(wanted(), IsEmpty());
  }
}

TEST_F(SyncSetPatches, AJsonStepThatIsDoneAlreadyIsNotRepeated) {
  EXPECT_THAT(steps_sent(R"([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-a"},
                             {"op": "add", "path": "/spec/template/spec/containers/0", "value": {"name": "side"}},
                             {"op": "remove", "path": "/spec/paused"}])"),
              IsEmpty());
}

TEST_F(SyncSetPatches, AJsonStepIsJudgedAfterTheStepsBeforeIt) {
  const std::string patch = R"([{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": []},
                                {"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-a"}])";
  EXPECT_EQ(steps_sent(patch), Json::parse(patch));
}

TEST_F(SyncSetPatches, AJsonStepThatMakesNoSenseIsLeftForTheApiServerToRefuse) {
  for (const char* patch : {R"([{"op": "add", "path": "/kind/x", "value": 1}])", R"([{"op": "remove", "path": "x"}])",
                            R"([{"op": "add", "path": "/spec/template/spec/containers/9", "value": 1}])",
                            R"([{"op": "add", "path": "/spec/~"}])", R"([7])"}) {
    EXPECT_EQ(steps_sent(patch), Json::parse(patch));
  }
}

TEST_F(SyncSetPatches, OfASetsOwnResourceBecomePartOfIt) {
  const Json ours = config_map("x");
  sync_set("base", {{"resources", list(ours)},
                    {"patches",
                     {patch_of(ours, "merge", R"({"data": {"value": null, "a": "1"}})"),
                      patch_of(ours, "json", R"([{"op": "add", "path": "/data/b", "value": "2"}])")}}});
  EXPECT_EQ(only_entry().mode, Mode::apply);
  EXPECT_EQ(only_body()["data"], R"({"a": "1", "b": "2"})"_json);
}

TEST_F(SyncSetPatches, AFoldedStrategicPatchPairsListItemsAsTheApiServerDoes) {
  sync_set("base", {{"resources", list(web)}, {"patches", list(patch_of(web, "strategic", R"(
    {"spec": {"template": {"spec": {"containers": [
      {"name": "main", "image": "main:2", "args": ["-b"], "ports": [{"containerPort": 443}]},
      {"name": "side", "$patch": "delete"},
      {"name": "new", "image": "new:1"}]}}}})"))}});
  EXPECT_EQ(only_body()["spec"]["template"]["spec"]["containers"], R"([
    {"name": "main", "image": "main:2", "args": ["-b"], "ports": [{"containerPort": 443}, {"containerPort": 80}]},
    {"name": "new", "image": "new:1"}])"_json);
}

TEST_F(SyncSetPatches, WhatCannotBeFoldedIsSentByItself) {
  for (const Json& patch : {patch_of(web, "json", R"([{"op": "replace", "path": "/spec/replicas", "value": 2}])"),
                            patch_of(web, "strategic", R"({"spec": {"strategy": {"$retainKeys": ["type"]}}})"),
                            patch_of(web, "merge", R"({"metadata": {"name": "renamed"}})")}) {
    sync_set("base", {{"resources", list(web)}, {"patches", list(patch)}});
    ASSERT_THAT(wanted(), ElementsAre("Deployment.apps apps/web", "Deployment.apps apps/web"));
    EXPECT_EQ(Json::parse(entries()[0].body)["spec"], web["spec"]);
    EXPECT_EQ(entries()[1].mode, Mode::patch);
  }
}

TEST_F(SyncSetPatches, OfACreateOnlyResourceStaySeparateSoThatThoseFieldsAreEnforced) {
  sync_set("base", {{"resources", list(theirs)},
                    {"applyBehavior", "CreateOnly"},
                    {"patches", list(patch_of(theirs, "merge", "{}"))}});
  EXPECT_THAT(entries(), ElementsAre(testing::Field(&Desired::mode, Mode::create_only),
                                     testing::Field(&Desired::mode, Mode::patch)));
}

TEST_F(SyncSetPatches, OfAnotherSetsResourceBecomePartOfItToo) {
  selector_set("fleet", {{"resources", list(config_map("x"))}});
  sync_set("base", {{"patches", list(patch_of(config_map("x"), "merge", R"({"data": {"value": "local"}})"))}});
  EXPECT_EQ(only_entry().source, "SelectorSyncSet/fleet");
  EXPECT_EQ(only_body()["data"]["value"], "local");
}

TEST_F(SyncSetPatches, AResourceIsPausedWhileASetThatPatchesItIsBrokenOrRelocating) {
  selector_set("fleet", {{"resources", list(config_map("x"))}});
  sync_set("base", {{"patches", list(patch_of(config_map("x"), "merge", "[]"))}});
  EXPECT_EQ(only_entry().mode, Mode::paused);
  sync_set("base", {{"patches", list(patch_of(config_map("x"), "merge", "{}"))}}, relocating());
  EXPECT_EQ(only_entry().mode, Mode::paused);
}

}  // namespace
}  // namespace hubtether::rules
