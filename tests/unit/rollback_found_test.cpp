// Holes in the rollback guard that the simulator found.
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

class RollbacksFound : public Planning {
 protected:
  void SetUp() override {
    start();
    for (const Origin origin : {on_a, on_b}) {
      put(origin, "anchor");
      put(origin, "x", "v0");
    }
    run();
  }

  void put_on_a(const std::string& value) {
    rules::Desired desired = entry("x", value);
    desired.edition.edit.stamp.version = ++writes_on_a;
    put(on_a, std::move(desired));
  }
  void change(const std::string& value) {
    put_on_a(value);
    ASSERT_THAT(run(), ElementsAre("write x"));
  }
  std::vector<std::string> promote(std::size_t hub) {
    planner->follow(hub, hub == 0 ? "a" : "b", "w", now, WriteStamp{100, WriteStamp::latest});
    return run(2s);
  }

  std::int64_t writes_on_a = 0;
};

TEST_F(RollbacksFound, StayHeldWhenTheOldHubMirrorsTheNewOne) {
  change("v1");
  EXPECT_THAT(promote(1), IsEmpty());
  put_on_a("v0");
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(RollbacksFound, AStandbyThatOnceLeftAContentHasStillMissedItsDeletion) {
  put(on_b, "x", "other");
  put(on_b, "x", "v0");
  remove("x");
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  EXPECT_THAT(promote(1), IsEmpty());
}

TEST_F(RollbacksFound, EvidenceOutlastsThePruneOfAnInheritedObject) {
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::deleted);
  change("v1");
  promote(1);
  planner->approve_prunes(now);
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  put_on_a("v0");
  EXPECT_THAT(promote(0), IsEmpty());
}

TEST_F(RollbacksFound, APruneThatLandsAfterTheSwitchIsNotUndone) {
  const Json before = stored["x"];
  remove("x");
  std::optional<Job> prune;
  for (int round = 0; round < 30 && !prune; ++round, now += 100ms) {
    planner->advance(now);
    for (const std::size_t rule : proving_rules) prove(rule);
    prune = planner->next_job();
  }
  ASSERT_TRUE(prune);
  promote(1);
  planner->finish(prune.value_or(Job()), {.wrote = true}, now);
  run();
  planner->objects().remove_live(Side::worker, before);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(RollbacksFound, ALateCreationDoesNotUndoADeletion) {
  put(on_a, "y");
  run();
  remove("y");
  ASSERT_THAT(run(2s), ElementsAre("prune y"));
  promote(1);
  put(on_a, "y");
  remove("y");
  run();
  put(on_b, "y");
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(RollbacksFound, ALaterRuleThatIsListedFirstDoesNotEndTheInheritance) {
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::missing);
  remove("x");
  put(second_rule_on_a, "x", "v1");
  ASSERT_THAT(run(), ElementsAre("write x"));
  planner->caches().set_state(on_b, {});
  put(Origin{1, 1}, "x", "v1");
  promote(1);
  put(on_b, "x", "v0");
  planner->caches().set_state(on_b, watching);
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(RollbacksFound, AStandbyIsNotAheadOfAnObjectThatWasCreatedAgain) {
  put(on_b, "x", "other");
  put(on_b, "x", "v0");
  remove("x");
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  change("v1");
  EXPECT_THAT(promote(1), IsEmpty());
}

TEST_F(RollbacksFound, APruneKeepsContentsThatTheStandbyHasPassed) {
  change("v1");
  put(on_b, "x", "v1");
  change("v2");
  remove("x");
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  put(on_b, "x", "v0");
  EXPECT_THAT(promote(1), IsEmpty());
}

}  // namespace
}  // namespace hubtether::plan
