#include "syncset_fixture.h"

namespace hubtether::rules {
namespace {

using testing::HasSubstr;
using testing::Not;

class ClusterSyncReport : public SyncSetFixture {
 protected:
  std::map<std::string, Outcome> outcomes;  // by object name; any other is synced

  ClusterSyncReport() {
    world.the_outcome = [this](const Desired& entry) {
      return outcomes.contains(entry.key.name) ? outcomes[entry.key.name] : Outcome{Outcome::State::synced};
    };
    sync_set("base", {{"resources", {config_map("x"), config_map("y")}}});
  }

  // Lets a minute pass, carries out what is wanted of the hub, and returns the number of writes.
  int settle() {
    world.the_time = world.the_time + 1min;
    int writes = 0;
    for (; writes < 5; ++writes) {
      const Rendering rendering = render();
      const Desired* entry = entry_for(rendering, "ClusterSync", "worker-1");
      if (!entry) break;
      world.write(*entry);
    }
    return writes;
  }

  Json status() { return at(world.get(Side::hub, "ClusterSync", "worker-1"), "status"); }
  Json base() { return status()["syncSets"][0]; }
  Json condition() { return status()["conditions"][0]; }
  std::string now() const { return format_time(world.the_time); }
  static Outcome refused(const std::string& message) { return {Outcome::State::failed, message}; }
};

TEST_F(ClusterSyncReport, IsCreatedUnderTheRecordAndThenFilledIn) {
  selector_set("fleet", Json::object());
  EXPECT_EQ(settle(), 2);
  EXPECT_EQ(world.get(Side::hub, "ClusterSync", "worker-1", "project")["metadata"]["ownerReferences"][0]["uid"], "u-1");
  EXPECT_EQ(base(), Json({{"name", "base"},
                          {"observedGeneration", 1},
                          {"result", "Success"},
                          {"lastTransitionTime", now()},
                          {"firstSuccessTime", now()}}));
  EXPECT_EQ(status()["selectorSyncSets"][0]["name"], "fleet");
  EXPECT_EQ(status()["firstSuccessTime"], now());
  EXPECT_TRUE(contains(condition(), {{"type", "Failed"}, {"status", "False"}, {"reason", "Success"}}));
}

TEST_F(ClusterSyncReport, IsNotWrittenAgainUntilItChanges) {
  settle();
  EXPECT_EQ(settle(), 0);
  outcomes["x"] = refused("no");
  EXPECT_EQ(settle(), 1);
  EXPECT_EQ(settle(), 0);
}

TEST_F(ClusterSyncReport, ClaimsNothingBeforeTheFirstResult) {
  outcomes["x"] = {};
  EXPECT_EQ(settle(), 1);
  EXPECT_TRUE(status().is_null());
}

TEST_F(ClusterSyncReport, KeepsASetsEntryWhileAnyOfItIsPending) {
  settle();
  sync_set("base", {{"resources", {config_map("x", "2"), config_map("y")}}});
  outcomes = {{"x", {}}, {"y", refused("no")}};
  EXPECT_EQ(settle(), 0);
  outcomes.clear();
  EXPECT_EQ(settle(), 1);
  EXPECT_EQ(base()["observedGeneration"], 2);
}

TEST_F(ClusterSyncReport, DoesNotWaitForWhatIsQueuedBehindAFailure) {
  sync_set("base",
           {{"resources", list(config_map("x"))}, {"patches", list(patch_of(config_map("theirs"), "merge", "{}"))}});
  outcomes = {{"x", refused("no")}, {"theirs", {}}};
  settle();
  EXPECT_EQ(base()["result"], "Failure");
}

TEST_F(ClusterSyncReport, NamesTheFailingObjectAndRemembersTheFirstSuccess) {
  settle();
  const std::string first = now();
  outcomes["y"] = refused("it is immutable");
  settle();
  EXPECT_EQ(base(), Json({{"name", "base"},
                          {"observedGeneration", 1},
                          {"result", "Failure"},
                          {"failureMessage", "ConfigMap apps/y: it is immutable"},
                          {"lastTransitionTime", now()},
                          {"firstSuccessTime", first}}));
  EXPECT_TRUE(contains(condition(), {{"status", "True"}, {"reason", "Failure"}, {"message", "SyncSet base failed"}}));

  outcomes.clear();
  settle();
  EXPECT_FALSE(base().contains("failureMessage"));
  EXPECT_EQ(base()["firstSuccessTime"], first);
  EXPECT_EQ(condition()["status"], "False");
}

TEST_F(ClusterSyncReport, GivesTheReasonThatASetDidNotRender) {
  sync_set("base", {{"resources", list(config_map(""))}});
  settle();
  EXPECT_EQ(base()["failureMessage"], "resources[0]: a name is required");
}

TEST_F(ClusterSyncReport, AFoldedPatchFaresAsTheObjectThatCarriesIt) {
  sync_set("tuning", {{"patches", list(patch_of(config_map("x"), "merge", "{}"))}});
  outcomes["x"] = refused("no");
  settle();
  EXPECT_EQ(condition()["message"], "SyncSet base failed; SyncSet tuning failed");
}

TEST_F(ClusterSyncReport, NeverRepeatsWhatTheWorkerSaidAboutASecret) {
  Json secret = config_map("login");
  secret["kind"] = "Secret";
  sync_set("base", {{"resources", list(secret)}});
  outcomes["login"] = refused("invalid value hunter2");
  settle();
  EXPECT_THAT(text(base()["failureMessage"]), HasSubstr("Secret apps/login"));
  EXPECT_THAT(dump(status()), Not(HasSubstr("hunter2")));
}

TEST_F(ClusterSyncReport, ForgetsASetThatIsGone) {
  settle();
  world.remove(Side::hub, "SyncSet", "base");
  EXPECT_EQ(settle(), 1);
  EXPECT_FALSE(status().contains("syncSets"));
}

TEST_F(ClusterSyncReport, KeepsTheEntriesOfARelocatingSetAndOfAKindThatCannotBeListed) {
  settle();
  const Json before = base();
  sync_set("base", {{"resources", list(config_map("z"))}}, relocating());
  EXPECT_EQ(settle(), 0);
  world.kind_states["SyncSet"] = Collection::State::failed;
  settle();
  EXPECT_EQ(base(), before);
  EXPECT_EQ(condition()["message"], "SyncSets cannot be listed");
}

TEST_F(ClusterSyncReport, IsBoundedAndKeepsFailuresFirst) {
  for (int i = 0; i < 600; ++i) sync_set("set-" + std::to_string(i), Json::object());
  sync_set("z-last", {{"resources", list(config_map("z"))}});
  outcomes["z"] = refused(std::string(100'000, 'e'));
  EXPECT_EQ(settle(), 2);
  EXPECT_EQ(status()["syncSets"].size(), 500U);
  EXPECT_EQ(status()["syncSets"][0]["name"], "z-last");
  EXPECT_EQ(text(status()["syncSets"][0]["failureMessage"]).size(), 512U);
  EXPECT_EQ(settle(), 0);
}

TEST_F(ClusterSyncReport, AHubWithoutTheKindStillHasItsSetsApplied) {
  world.kind_states["ClusterSync"] = Collection::State::not_served;
  EXPECT_THAT(failure("ClusterSync"), HasSubstr("does not serve"));
  EXPECT_EQ(objects_of(render()).size(), 2U);
}

}  // namespace
}  // namespace hubtether::rules
