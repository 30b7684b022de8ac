#include "syncset_fixture.h"

namespace hubtether::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using SyncSetChoice = SyncSetFixture;

TEST_F(SyncSetChoice, ASyncSetAppliesToTheClustersThatItNames) {
  sync_set("base", {{"resources", list(config_map("ours"))}});
  sync_set("other",
           {{"resources", list(config_map("theirs"))}, {"clusterDeploymentRefs", list({{"name", "worker-2"}})}});
  EXPECT_THAT(wanted(), ElementsAre("ConfigMap apps/ours"));
}

TEST_F(SyncSetChoice, ASelectorSyncSetGoesByTheRecordsLabels) {
  const std::vector<std::pair<const char*, bool>> cases{
      {R"(null)", true},
      {R"({})", true},
      {R"({"matchLabels": {"region": "north"}})", true},
      {R"({"matchLabels": {"region": "north", "size": "4"}})", false},
      {R"({"matchLabels": {"absent": ""}})", false},
      {R"({"matchExpressions": [{"key": "region", "operator": "In", "values": ["south", "north"]}]})", true},
      {R"({"matchExpressions": [{"key": "absent", "operator": "In", "values": [""]}]})", false},
      {R"({"matchExpressions": [{"key": "region", "operator": "NotIn", "values": ["north"]}]})", false},
      {R"({"matchExpressions": [{"key": "absent", "operator": "NotIn", "values": ["north"]}]})", true},
      {R"({"matchExpressions": [{"key": "region", "operator": "Exists"}]})", true},
      {R"({"matchExpressions": [{"key": "region", "operator": "DoesNotExist"}]})", false},
      {R"({"matchLabels": {"size": "4"}, "matchExpressions": [{"key": "region", "operator": "Exists"}]})", false}};
  for (const auto& [selector, matches] : cases) {
    selector_set("all", {{"resources", list(config_map("x"))}, {"clusterDeploymentSelector", Json::parse(selector)}});
    EXPECT_EQ(!wanted().empty(), matches) << selector;
    EXPECT_THAT(errors_of(render()), IsEmpty()) << selector;
  }
}

TEST_F(SyncSetChoice, AMalformedSelectorFailsTheSetRatherThanDeselectingIt) {
  for (const char* requirement : {R"({"key": "region", "operator": "Like"})", R"({"key": "region", "operator": "In"})",
                                  R"({"key": "region", "operator": "Exists", "values": ["north"]})"}) {
    selector_set("all", {{"resources", list(config_map("x"))},
                         {"clusterDeploymentSelector", {{"matchExpressions", list(Json::parse(requirement))}}}});
    EXPECT_THAT(failure("SelectorSyncSet/all"), HasSubstr("clusterDeploymentSelector"));
    EXPECT_THAT(wanted(), IsEmpty());
  }
}

TEST_F(SyncSetChoice, AKindThatCannotBeListedFailsAndTheOtherGoesOn) {
  sync_set("base", {{"resources", list(config_map("x"))}});
  for (const auto state : {Collection::State::failed, Collection::State::not_served}) {
    world.kind_states["SelectorSyncSet"] = state;
    EXPECT_THAT(failure("SelectorSyncSet/*"), HasSubstr("cannot list SelectorSyncSets"));
    EXPECT_THAT(wanted(), ElementsAre("ConfigMap apps/x"));
  }
}

TEST_F(SyncSetChoice, TheStandbyWantsTheSameOfTheWorkerAndNothingOfTheHub) {
  sync_set("base", {{"resources", list(config_map("x"))}});
  const std::string followed = only_entry().body;
  world.the_tenure.reset();
  world.the_record["metadata"]["uid"] = "u-2";
  sync_set("base", {{"resources", list(config_map("x"))}});
  EXPECT_EQ(only_entry().body, followed);
  EXPECT_EQ(objects_of(render()).size(), 1U);
}

using SyncSetResources = SyncSetFixture;

TEST_F(SyncSetResources, AreLabelledAdoptedAndRidOfWhatBelongsToOneCluster) {
  Json exported = config_map("x");
  exported["metadata"].update(R"({"uid": "u", "resourceVersion": "7", "finalizers": ["example.test/own"]})"_json);
  sync_set("base", {{"resources", list(exported)}});
  EXPECT_EQ(only_body()["metadata"], R"({"namespace": "apps", "name": "x", "finalizers": ["example.test/own"],
                                         "labels": {"hive.openshift.io/managed": "true"}})"_json);
  EXPECT_TRUE(only_entry().adopt);
}

TEST_F(SyncSetResources, GetTheNamespaceThatTheWorkerWouldStoreThemIn) {
  sync_set("base", R"({"resources": [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "x"}},
    {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "apps", "namespace": "stray"}},
    {"apiVersion": "example.test/v1", "kind": "Unknown", "metadata": {"name": "y", "namespace": "apps"}}]})"_json);
  EXPECT_THAT(wanted(), ElementsAre("ConfigMap default/x", "Namespace apps", "Unknown.example.test apps/y"));
  EXPECT_EQ(namespace_of(body_of(render(), "ConfigMap", "x")), "default");
  EXPECT_FALSE(body_of(render(), "Namespace", "apps")["metadata"].contains("namespace"));
}

TEST_F(SyncSetResources, OfTwoListingsTheLaterCounts) {
  sync_set("base", {{"resources", {config_map("x", "first"), config_map("x", "second")}}});
  EXPECT_EQ(only_body()["data"]["value"], "second");
}

TEST_F(SyncSetResources, ArePrunedOnlyInSyncModeAndDisownedWhenItEnds) {
  for (const std::string mode : {"Sync", "Upsert", ""}) {
    sync_set("base", {{"resources", list(config_map("x"))}, {"resourceApplyMode", mode}});
    EXPECT_EQ(only_entry().keep, mode != "Sync");
    EXPECT_EQ(render().sources["SyncSet/base"].disowns, mode != "Sync");
  }
}

TEST_F(SyncSetResources, AreDisownedByAnUpsertSetThatStopsApplying) {
  for (const std::string mode : {"Sync", "Upsert"}) {
    sync_set("base", {{"clusterDeploymentRefs", Json::array()}, {"resourceApplyMode", mode}});
    EXPECT_EQ(render().sources["SyncSet/base"].disowns, mode == "Upsert");
  }
}

TEST_F(SyncSetResources, AreAppliedUnlessTheSetIsCreateOnly) {
  for (const std::string behavior : {"", "Apply", "CreateOrUpdate", "CreateOnly"}) {
    sync_set("base", {{"resources", list(config_map("x"))}, {"applyBehavior", behavior}});
    EXPECT_EQ(only_entry().mode, behavior == "CreateOnly" ? Mode::create_only : Mode::apply);
  }
}

TEST_F(SyncSetResources, OfATerminatingSetGoOnlyInSyncMode) {
  sync_set("base", {{"resources", list(config_map("x"))}}, terminating());
  sync_set("kept", {{"resources", list(config_map("y"))}, {"resourceApplyMode", "Upsert"}}, terminating());
  EXPECT_THAT(wanted(), IsEmpty());
  EXPECT_EQ(render().sources["SyncSet/base"].state, SourceResult::State::terminating);
  EXPECT_FALSE(render().sources["SyncSet/base"].disowns);
  EXPECT_TRUE(render().sources["SyncSet/kept"].disowns);
}

TEST_F(SyncSetResources, OfASetThatIsTooDeepFailWithThatSetAlone) {
  sync_set("base", {{"resources", list(config_map("x"))}});
  sync_set("sound", {{"resources", list(config_map("y"))}});
  sync_set("foreign", {{"clusterDeploymentRefs", Json::array()}});
  for (const char* name : {"base", "foreign"}) {
    Json set = world.get(Side::hub, "SyncSet", name);
    set[defect_key] = "too deep";
    world.put(Side::hub, set);
  }
  EXPECT_THAT(wanted(), ElementsAre("ConfigMap apps/y"));
  EXPECT_EQ(failure(), "too deep");
  EXPECT_EQ(failure("SyncSet/foreign"), "too deep");
  EXPECT_EQ(render().sources["SyncSet/base"].state, SourceResult::State::failed);
  EXPECT_EQ(render().sources["SyncSet/foreign"].state, SourceResult::State::rendered) << "it holds no prune back";
}

TEST_F(SyncSetResources, OfARelocatingSetAreFrozenEvenAsItIsDeleted) {
  Json metadata = relocating();
  metadata.update(terminating());
  sync_set("base", {{"resources", list(config_map("x"))}, {"patches", list(patch_of(config_map("y"), "merge", "{}"))}},
           metadata);
  EXPECT_EQ(only_entry().mode, Mode::frozen);
  EXPECT_EQ(render().sources["SyncSet/base"].state, SourceResult::State::rendered);
}

TEST_F(SyncSetResources, AMistakeFailsItsWholeSetAndNoOther) {
  sync_set("sound", {{"resources", list(config_map("y"))}});
  const std::vector<std::pair<Json, const char*>> cases{
      {{{"resources", {config_map("x"), config_map("")}}}, "resources[1]: a name is required"},
      {{{"resources", {config_map("x"), "text"}}}, "resources[1]: a valid apiVersion and kind"},
      {{{"resources", list(config_map("x"))}, {"resourceApplyMode", "sync"}}, "must be Sync or Upsert"},
      {{{"resources", list(config_map("x"))}, {"applyBehavior", "Replace"}}, "applyBehavior"}};
  for (const auto& [spec, message] : cases) {
    sync_set("base", spec);
    EXPECT_THAT(failure(), HasSubstr(message));
    EXPECT_THAT(wanted(), ElementsAre("ConfigMap apps/y"));
    EXPECT_FALSE(render().sources["SyncSet/base"].disowns);
  }
}

class SyncSetTemplates : public SyncSetFixture {
 protected:
  void templated(const std::string& value) {
    sync_set("base", {{"resources", list(config_map("x", value))}, {"enableResourceTemplates", true}});
  }
};

TEST_F(SyncSetTemplates, FillInTheRecordsLabels) {
  const std::map<std::string, std::string> cases{
      {R"({{ fromCDLabel "region" }})", "north"},
      {R"(<{{fromCDLabel "region"}}-{{ fromCDLabel `size` }}>)", "<north-3>"},
      {R"(a{{ fromCDLabel "absent" }}b)", "ab"},
      {"a \n{{- fromCDLabel \"size\" -}}\t b", "a3b"},
      {"no template }} {", "no template }} {"}};
  for (const auto& [written, filled] : cases) {
    templated(written);
    EXPECT_EQ(only_body()["data"]["value"], filled);
  }
}

TEST_F(SyncSetTemplates, ReachNamesAndListsButNotKeys) {
  const std::string region = R"({{ fromCDLabel "region" }})";
  Json resource = config_map("in-" + region);
  resource["data"] = {{region, Json::array({region, 7, nullptr})}};
  sync_set("base", {{"resources", list(resource)}, {"enableResourceTemplates", true}});
  EXPECT_EQ(only_entry().key.name, "in-north");
  EXPECT_EQ(only_body()["data"][region], Json::array({"north", 7, nullptr}));
}

TEST_F(SyncSetTemplates, AreOffUnlessEnabled) {
  sync_set("base", {{"resources", list(config_map("x", "{{ .Anything }}"))}, {"enablePatchTemplates", true}});
  EXPECT_EQ(only_body()["data"]["value"], "{{ .Anything }}");
}

TEST_F(SyncSetTemplates, AnyOtherConstructFailsTheSetAndIsLocatedButNotQuoted) {
  for (const std::string construct :
       {"{{ .Name }}", R"({{ fromCDLabel "a" | upper }})", R"({{ if true }}x{{ end }})", "{{ fromCDLabel }}", "{{",
        R"({{ fromCDLabel "a })", R"({{ fromCDLabel "a" "b" }})", R"({{-fromCDLabel "a"}})", "{{/* note */}}"}) {
    templated("hunter2 " + construct);
    EXPECT_EQ(failure(), R"(resources[0]: data.value: the only template supported is {{ fromCDLabel "key" }})")
        << construct;
    EXPECT_THAT(wanted(), IsEmpty());
  }
}

class SyncSetSecrets : public SyncSetFixture {
 protected:
  SyncSetSecrets() { hub_secret("project"); }

  void hub_secret(const std::string& ns, Json metadata = Json::object()) {
    metadata.update({{"namespace", ns}, {"name", "pull"}, {"uid", "u"}, {"labels", {{"team", "red"}}}});
    world.put(Side::hub, {{"apiVersion", "v1"},
                          {"kind", "Secret"},
                          {"metadata", metadata},
                          {"type", "example.test/t"},
                          {"data", {{"k", "dg=="}}}});
  }

  static Json mapping_from(const std::string& ns, const std::string& name = "pull") {
    return {{"secretMappings", list({{"sourceRef", {{"namespace", ns}, {"name", name}}},
                                     {"targetRef", {{"namespace", "apps"}, {"name", "copy"}}}})}};
  }
};

TEST_F(SyncSetSecrets, AreReadByNameAndCopiedUnderTheTargetsName) {
  sync_set("base", mapping_from(""));
  EXPECT_EQ(only_body(), R"({"apiVersion": "v1", "kind": "Secret", "type": "example.test/t", "data": {"k": "dg=="},
    "metadata": {"namespace": "apps", "name": "copy", "labels": {"team": "red", "hive.openshift.io/managed": "true"}}})"_json);
  EXPECT_TRUE(world.asked.contains(
      {.api_version = "v1", .kind = "Secret", .ns = "project", .name = "pull", .milestones = {"/data"}}));
}

TEST_F(SyncSetSecrets, ASyncSetCannotReachIntoAnotherNamespace) {
  hub_secret("elsewhere");
  sync_set("base", mapping_from("elsewhere"));
  EXPECT_THAT(failure(), HasSubstr("own namespace"));
  EXPECT_THAT(world.asked, Not(testing::Contains(testing::Field(&WatchSpec::ns, "elsewhere"))));
}

TEST_F(SyncSetSecrets, ASelectorSyncSetMayUseAnyNamespaceButMustNameIt) {
  hub_secret("elsewhere");
  selector_set("all", mapping_from("elsewhere"));
  EXPECT_THAT(wanted(), ElementsAre("Secret apps/copy"));
  selector_set("all", mapping_from(""));
  EXPECT_THAT(failure("SelectorSyncSet/all"), HasSubstr("needs a namespace"));
}

TEST_F(SyncSetSecrets, AMissingOrUnreadableSourceFailsTheSetWhoseResourcesGoOn) {
  Json spec = mapping_from("project", "absent");
  spec["resources"] = list(config_map("x"));
  sync_set("base", spec);
  EXPECT_EQ(failure(), "Secret project/absent is not on the hub");
  EXPECT_THAT(wanted(), ElementsAre("ConfigMap apps/x"));
  world.kind_states["Secret"] = Collection::State::failed;
  EXPECT_THAT(failure(), HasSubstr("forbidden"));
}

TEST_F(SyncSetSecrets, ARelocatingSourceFreezesItsCopy) {
  hub_secret("project", relocating());
  sync_set("base", mapping_from(""));
  EXPECT_EQ(only_entry().mode, Mode::frozen);
}

TEST_F(SyncSetSecrets, ComeAfterNamespacesAndResourcesAndBeforePatches) {
  Json spec = mapping_from("");
  spec["resources"] = {config_map("x"),
                       R"({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "apps"}})"_json};
  spec["patches"] = list(patch_of(config_map("theirs"), "merge", "{}"));
  sync_set("base", spec);
  std::map<int, std::string> by_wave;
  for (const Desired& entry : entries()) by_wave[entry.wave] = entry.key.name;
  std::vector<std::string> order;
  order.reserve(by_wave.size());
  for (const auto& [wave, name] : by_wave) order.push_back(name);
  EXPECT_THAT(order, ElementsAre("apps", "x", "copy", "theirs"));
}

TEST(MappedSecrets, AreThoseOfTheSetsForThisRecordAndNeverAllOrAnotherNamespaces) {
  const Json record = R"({"metadata": {"name": "edge", "labels": {"region": "north"}}})"_json;
  Json set = R"({"kind": "SyncSet", "metadata": {"namespace": "home"}, "spec": {
    "clusterDeploymentRefs": [{"name": "edge"}], "clusterDeploymentSelector": {"matchLabels": {"region": "north"}},
    "secretMappings": [{"sourceRef": {"name": "own"}}, {"sourceRef": {"name": "far", "namespace": "shared"}},
                       {"sourceRef": {"name": "", "namespace": "home"}}]}})"_json;
  const Json other = R"({"metadata": {"name": "other"}})"_json;
  EXPECT_EQ(secrets_mapped_by(set, record), (std::set<SecretName>{{"home", "own"}}));
  EXPECT_TRUE(secrets_mapped_by(set, other).empty());
  set.update({{"kind", "SelectorSyncSet"}, {"metadata", Json::object()}});
  EXPECT_EQ(secrets_mapped_by(set, record), (std::set<SecretName>{{"shared", "far"}}));
  EXPECT_TRUE(secrets_mapped_by(set, other).empty());
}

}  // namespace
}  // namespace hubtether::rules
