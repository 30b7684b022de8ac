// What leaves a bundle goes only when, and in an order in which, the rest of the application can do without it.
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

using testing::HasSubstr;
using testing::UnorderedElementsAre;
using Manifests = std::vector<Json>;

const std::map<std::string, std::string> api_versions{
    {"ConfigMap", "v1"},
    {"Namespace", "v1"},
    {"Deployment", "apps/v1"},
    {"StatefulSet", "apps/v1"},
    {"Gauge", "example.test/v1"},
    {"ClusterRole", "rbac.authorization.k8s.io/v1"},
    {"CustomResourceDefinition", "apiextensions.k8s.io/v1"},
    {"ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"}};

Json object(const std::string& kind, const std::string& name, Json fields = Json::object()) {
  fields.update({{"apiVersion", api_versions.at(kind)}, {"kind", kind}, {"metadata", {{"name", name}}}});
  return fields;
}
Json config(const std::string& name) { return object("ConfigMap", name); }
Json web(const std::string& reads) { return object("Deployment", "web", {{"spec", {{"reads", reads}}}}); }
Json definition() {
  return object("CustomResourceDefinition", "gauges.example.test", {{"spec", {{"names", {{"kind", "Gauge"}}}}}});
}

Manifests configs(const std::string& prefix, int count) {
  Manifests all;
  while (count-- > 0) all.push_back(config(prefix + std::to_string(count)));
  return all;
}

class BundlePrunes : public Planning {
 protected:
  void SetUp() override { restart(); }

  void restart() {
    const Ledger ledger = planner ? planner->view().holds.ledger() : Ledger();
    tracker_.reset();
    start_rules({rules::bundle("apps", {}), rules::bundle("idle", {})}, {}, caught_up(ledger));
    for (const auto& [kind, version] : api_versions)
      planner->caches().set_target({Side::worker, version, kind}, {watching, true});
    tracker_.emplace(planner->objects(), on_a, planner->view().rules[0]);
    for (const auto& [name, manifests] : bundles) render(name);
    ObjectTable& objects = planner->objects();
    for (const auto& [name, live] : stored) objects.set_live(Side::worker, live, objects.next_sequence());
  }

  // No manifests stand for a deleted bundle.
  void ship(const std::string& name, Manifests manifests) {
    bundles[name] = std::move(manifests);
    render(name);
  }

  // As run(), but the worker refuses the Deployment.
  std::vector<std::string> run_refusing(Duration time) {
    std::vector<std::string> done;
    for (const MonoTime end = now + time; now <= end; now += 500ms) {
      planner->advance(now);
      for (const std::size_t rule : proving_rules) prove(rule);
      while (const auto job = planner->next_job()) {
        if (job->key.name != "web") done.push_back(carry_out(*job));
        if (job->key.name == "web") planner->finish(*job, {.outcome = fail("refused")}, now);
      }
    }
    return done;
  }

  void change_on_worker(const std::string& name, const Json& patch) {
    Json changed = stored.at(name);
    changed.merge_patch(patch);
    store(name, changed);
    planner->objects().set_live(Side::worker, stored.at(name));
  }
  void set_rollout(int observed) {
    change_on_worker("web", {{"metadata", {{"generation", 2}}}, {"status", {{"observedGeneration", observed}}}});
  }

  std::string message_on(const std::string& name) const {
    const auto is_named = [&](const Entry& entry) { return entry.first.name == name; };
    return reconcile(planner->view(), *std::ranges::find_if(planner->view().objects.entries(), is_named)).message;
  }

  void approve(const std::string& name) {
    const auto is_named = [&](const Entry& entry) { return entry.first.name == name; };
    const Entry& entry = *std::ranges::find_if(planner->view().objects.entries(), is_named);
    ASSERT_EQ(planner->approve({reconcile(planner->view(), entry).hold_id}, now).size(), 1);
  }

  std::map<std::string, Manifests> bundles;

 private:
  void render(const std::string& name) {
    rules::SourceResults sources;
    for (const Json& manifest : bundles.at(name)) {
      sources[name].objects.push_back(rules::own(Side::worker, manifest, name));
      sources[name].version += dump(manifest);
    }
    tracker_->update(std::hash<std::string>()(name), tracker_->hasher().hash(std::move(sources)), {});
    tracker_->withdraw();
  }

  std::optional<SourceTracker> tracker_;
};

TEST_F(BundlePrunes, OfADeletedBundleAreHeldForTheHoldEvenIfItIsTheOnlyOne) {
  ship("shop", configs("x", 2));
  run();
  ship("shop", {});
  EXPECT_THAT(run(9min), IsEmpty());
  EXPECT_EQ(count(State::held), 2);
  ship("shop", configs("x", 2));
  EXPECT_THAT(run(2min), IsEmpty());
  ship("shop", {});
  EXPECT_THAT(run(9min), IsEmpty());
  EXPECT_THAT(run(2min), UnorderedElementsAre("prune x0", "prune x1"));
}

TEST_F(BundlePrunes, MeetABrakeOfTheirOwnAlsoAfterARestart) {
  ship("other", configs("o", 100));
  for (const char* name : {"watched", "unwatched", "trimmed"}) ship(name, configs(name, 20));
  run();
  ship("watched", configs("watched", 9));
  ship("trimmed", configs("trimmed", 10));
  EXPECT_EQ(run(5s).size(), 10);
  bundles["unwatched"].resize(9);
  restart();
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_EQ(count(State::held), 22);
}

TEST_F(BundlePrunes, CountTowardsItsBrakeForAMinute) {
  ship("other", configs("o", 100));
  ship("shop", configs("x", 20));
  run();
  std::size_t pruned = 0;
  for (int left = 18; left > 0; left -= 2) {
    ship("shop", configs("x", left));
    pruned += run(3s).size();
  }
  EXPECT_EQ(pruned, 10);
}

TEST_F(BundlePrunes, AreNoMassWhenAsManyTakeTheirPlace) {
  ship("other", configs("o", 100));
  ship("shop", configs("old", 12));
  run();
  ship("shop", configs("new", 12));
  EXPECT_EQ(run(5s).size(), 24);
}

TEST_F(BundlePrunes, WaitForARefusedManifestOfTheirOwnBundleAlone) {
  ship("shop", {web("a"), config("a")});
  ship("other", configs("o", 3));
  run();
  ship("shop", {web("b"), config("b")});
  ship("other", configs("o", 2));
  EXPECT_THAT(run_refusing(11min), UnorderedElementsAre("write b", "prune o2"));
  EXPECT_THAT(message_on("a"), HasSubstr("Deployment.apps web"));
  bundles["other"] = configs("o", 1);
  restart();
  EXPECT_THAT(run_refusing(11min), ElementsAre("prune o1"));
  EXPECT_THAT(run(10s), ElementsAre("write web", "prune a"));
}

TEST_F(BundlePrunes, ThatWaitForARefusedManifestAreListedAndCanBeApproved) {
  ship("shop", {web("a"), config("a")});
  run();
  ship("shop", {web("b")});
  EXPECT_THAT(run_refusing(1min), IsEmpty());
  EXPECT_EQ(approve_all(), 1);
  EXPECT_THAT(run_refusing(5s), ElementsAre("prune a"));
}

TEST_F(BundlePrunes, WaitForAManifestThatIsRefusedAsItMovesToAnotherBundle) {
  ship("shop", {web("a"), config("a")});
  run();
  ship("renamed", {web("b"), config("b")});
  ship("shop", {});
  EXPECT_THAT(run_refusing(11min), ElementsAre("write b"));
}

TEST_F(BundlePrunes, WaitAfterARestartThoughTheirMarksNameAFormerBundle) {
  ship("shop", {web("a"), config("a")});
  run();
  ship("renamed", {web("a"), config("a")});
  ship("shop", {});
  ASSERT_THAT(run(2s), IsEmpty());
  ship("renamed", {web("a again"), config("a")});
  run();
  bundles["renamed"] = {web("b"), config("b")};
  restart();
  EXPECT_THAT(run_refusing(11min), ElementsAre("write b"));
}

TEST_F(BundlePrunes, WaitForARolloutButOnlyForTheHoldWhichStandsStillInAFreeze) {
  for (const bool finishes : {true, false}) {
    ship("shop", {web("a"), config("a")});
    run(5s);
    ship("shop", {web("none")});
    run();
    set_rollout(1);
    EXPECT_THAT(run(5s), IsEmpty());
    planner->set_activity(Activity::stopped, now);
    run(11min);
    planner->set_activity(Activity::following, now);
    EXPECT_THAT(run(9min), IsEmpty());
    EXPECT_EQ(count(State::held), 0);
    if (finishes) set_rollout(2);
    EXPECT_THAT(run(finishes ? 1s : 61s), ElementsAre("prune a"));
  }
}

TEST_F(BundlePrunes, AreHeldTogetherAndThenGoInOrder) {
  ship("other", configs("o", 20));
  ship("operator", {object("Namespace", "home"), object("ClusterRole", "a-part"), web("a"), definition(),
                    object("ClusterRole", "whole", {{"aggregationRule", {{"clusterRoleSelectors", {1}}}}}),
                    object("ValidatingWebhookConfiguration", "webhook"), object("Gauge", "g")});
  run();
  bundles["operator"].clear();
  restart();
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_EQ(approve_all(), 7);
  EXPECT_THAT(run(5s), ElementsAre("prune g", "prune gauges.example.test", "prune webhook", "prune web", "prune whole",
                                   "prune a-part", "prune home"));
}

TEST_F(BundlePrunes, OfDeletedBundlesAreToldApartAfterARestartWhateverTheirMarksSay) {
  ship("plain", configs("x", 1));
  ship("operator", {definition(), web("a")});
  ship("other", configs("o", 1));
  run();
  ship("renamed", {definition(), web("b")});
  ship("operator", {});
  run();
  for (const char* name : {"renamed", "plain"}) ship(name, {});
  run(2s);
  restart();
  EXPECT_THAT(run(11min), ElementsAre("prune x0"));
}

TEST_F(BundlePrunes, OfAnOperatorWaitForTheFinalizersOfItsResources) {
  ship("operator", {web("a"), object("Gauge", "g"), config("stays")});
  run();
  change_on_worker("g", {{"metadata", {{"deletionTimestamp", "t"}, {"finalizers", {"example.test/release"}}}}});
  ship("operator", {config("stays")});
  EXPECT_THAT(run(11min), IsEmpty());
  planner->objects().remove_live(Side::worker, {{"apiVersion", "example.test/v1"},
                                                {"kind", "Gauge"},
                                                {"metadata", {{"name", "g"}, {"resourceVersion", "999"}}}});
  EXPECT_THAT(run(1s), ElementsAre("prune web"));
}

TEST_F(BundlePrunes, OfAnOperatorWaitThroughARestartForACrdThatIsBeingDeleted) {
  ship("operator", {definition(), web("a")});
  ship("other", configs("o", 2));
  run();
  ship("operator", {});
  run(2s);
  ASSERT_EQ(approve_all(), 2);
  change_on_worker("gauges.example.test", {{"metadata", {{"deletionTimestamp", "t"}, {"finalizers", {"cleanup"}}}}});
  EXPECT_THAT(run(1min), IsEmpty());
  restart();
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_THAT(message_on("web"), HasSubstr("gauges.example.test"));
}

TEST_F(BundlePrunes, ThatAreApprovedByNameWaitForAHeldResourceOnlyIfItHasAFinalizer) {
  ship("operator", {definition(), object("Gauge", "g"), object("Namespace", "home"), config("a"), config("stays")});
  run();
  ship("operator", {config("stays")});
  run(2s);
  approve("a");
  EXPECT_THAT(run(5s), ElementsAre("prune a"));
  change_on_worker("g", {{"metadata", {{"finalizers", {"example.test/release"}}}}});
  approve("home");
  EXPECT_THAT(run(1min), IsEmpty());
  approve("g");
  EXPECT_THAT(run(5s), ElementsAre("prune g", "prune home"));
}

TEST_F(BundlePrunes, AreNoLongerHeldTogetherOnceTheCrdIsWantedAgain) {
  ship("other", configs("o", 2));
  ship("operator", {definition(), config("goes"), config("stays")});
  run();
  ship("operator", {config("stays")});
  ship("other", configs("o", 1));
  EXPECT_THAT(run(1min), ElementsAre("prune o1"));
  ship("operator", {definition(), config("stays")});
  EXPECT_THAT(run(2s), ElementsAre("prune goes"));
}

TEST_F(BundlePrunes, OfAStatefulSetThatWouldTakeItsClaimsAlongWaitForApproval) {
  for (const std::string policy : {"Retain", "Delete"}) {
    const Json spec = {{"volumeClaimTemplates", {1}},
                       {"persistentVolumeClaimRetentionPolicy", {{"whenDeleted", policy}}}};
    ship("db", {object("StatefulSet", "db", {{"spec", spec}}), config("stays")});
    run();
    ship("db", {config("stays")});
    EXPECT_EQ(run(1min).size(), policy == "Retain" ? 1 : 0);
  }
  EXPECT_EQ(approve_all(), 1);
  EXPECT_THAT(run(1s), ElementsAre("prune db"));
}

}  // namespace
}  // namespace hubtether::plan
