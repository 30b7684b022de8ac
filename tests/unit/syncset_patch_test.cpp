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
                      patch_of(theirs, "json", "- {op: add, path: /data/c, value: three}")}}});
  EXPECT_EQ(only_entry().mode, Mode::patch);
  EXPECT_EQ(only_entry().version,
            text_at(world.get(Side::worker, "ConfigMap", "theirs"), "metadata", "resourceVersion"));
  Json body = only_body();
  EXPECT_EQ(body[2].erase("id"), 1U);
  EXPECT_EQ(body, R"([{"type": "strategic", "patch": {"data": {"a": "1"}}},
                             {"type": "merge", "patch": {"data": {"b": "2"}}},
                             {"type": "json", "patch": [{"op": "add", "path": "/data/c", "value": "three"}]}])"_json);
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

TEST_F(SyncSetPatches, AJsonPatchIsHandedOnWhole) {
  const std::string patch = R"([{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-a"},
                                {"op": "remove", "path": "/spec/paused"}])";
  EXPECT_EQ(steps_sent(patch), Json::parse(patch));
}

TEST_F(SyncSetPatches, AnEarlierOneGivesWayWhereALaterOneSetsTheSameField) {
  const auto image = [](const char* tag, const char* more = "") {
    return std::string(R"({"spec": {"template": {"spec": {"containers": [{"name": "main", "image": ")") + tag + "\"" +
           more + "}]}}}}";
  };
  const std::string replace_image =
      R"([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "last"}])";
  world.put(Side::worker, web);
  selector_set("last", {{"patches", list(patch_of(web, "json", replace_image))}});
  sync_set("first", {{"patches", list(patch_of(web, "strategic", image("first", R"(, "tty": true)")))}});
  EXPECT_EQ(Json::parse(entries().at(1).body)[0]["patch"], Json::parse(image("last", R"(, "tty": true)")));

  selector_set("last", {{"patches", list(patch_of(web, "strategic", image("last")))}});
  sync_set(
      "first",
      {{"patches",
        list(patch_of(web, "json",
                      R"([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "first"}])"))}});
  EXPECT_EQ(Json::parse(entries().at(1).body)[0]["patch"], Json::parse(replace_image));
}

TEST_F(SyncSetPatches, TheKindMayBeInAnyCaseOrAPlural) {
  for (const char* kind : {"configmap", "CONFIGMAP", "configmaps"}) {
    Json patch = patch_of(config_map("x"), "merge", R"({"data": {"value": "patched"}})");
    patch["kind"] = kind;
    sync_set("base", {{"resources", list(config_map("x"))}, {"patches", list(patch)}});
    EXPECT_EQ(only_body()["data"]["value"], "patched");
  }
}

TEST_F(SyncSetPatches, ANameWithASlashIsAMistakeAndNoSubresource) {
  sync_set("base", {{"patches", list(patch_of(config_map("theirs/status"), "merge", "{}"))}});
  EXPECT_THAT(failure(), HasSubstr("patches[0]: a name or a namespace cannot contain /"));
  sync_set("base", {{"resources", list(config_map("x/status"))}});
  EXPECT_THAT(failure(), HasSubstr("resources[0]: a name or a namespace cannot contain /"));
  EXPECT_THAT(wanted(), IsEmpty());
}

TEST_F(SyncSetPatches, AStrategicPatchOfACustomResourceIsLeftForTheApiServerToRefuse) {
  const Json gauge =
      R"({"apiVersion": "example.test/v1", "kind": "Gauge", "metadata": {"namespace": "apps", "name": "g"}})"_json;
  sync_set("base",
           {{"resources", list(gauge)}, {"patches", list(patch_of(gauge, "strategic", R"({"spec": {"a": 1}})"))}});
  EXPECT_EQ(entries().at(1).mode, Mode::patch);
}

TEST_F(SyncSetPatches, SetsThatListTheSameContentStillAgreeOnceItIsPatched) {
  sync_set("a", {{"resources", list(config_map("x"))}});
  sync_set("b", {{"resources", list(config_map("x"))},
                 {"patches", list(patch_of(config_map("x"), "merge", R"({"data": {"b": "1"}})"))}});
  EXPECT_EQ(entries().at(0).body, entries().at(1).body);
  EXPECT_TRUE(outranks(entries()[1], entries()[0]));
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

TEST_F(SyncSetPatches, ASetWithAMalformedOneStillSaysWhatIsToBeKept) {
  Json kept = config_map("kept");
  kept["metadata"]["annotations"][marks::keep] = "true";
  sync_set("base", {{"resources", {kept, config_map("other")}}, {"patches", list(patch_of(theirs, "json", "{}"))}});
  EXPECT_THAT(render().sources.at("SyncSet/base").kept, ElementsAre(key_of(Side::worker, kept)));
}

TEST_F(SyncSetPatches, WhatCannotBeFoldedIsSentByItself) {
  for (const Json& patch : {patch_of(web, "json", R"([{"op": "replace", "path": "/spec/replicas", "value": 2}])"),
                            patch_of(web, "strategic", R"({"spec": {"strategy": {"$patch": "fancy"}}})"),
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
  sync_set("base", {{"patches",
                     list(patch_of(config_map("x"), "merge", R"({"data": {"value": "local", "extra": "local"}})"))}});
  EXPECT_EQ(only_entry().source, "SelectorSyncSet/fleet");
  EXPECT_EQ(only_body()["data"], R"({"value": "1", "extra": "local"})"_json) << "the resource comes later, and stands";

  selector_set("override", {{"patches", list(patch_of(config_map("x"), "merge", R"({"data": {"value": "last"}})"))}});
  EXPECT_EQ(only_body()["data"], R"({"value": "last", "extra": "local"})"_json);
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
