// What the planner decides for objects that come as an application: the brake, rivals, replaced sources, Jobs.
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

class Applications : public Planning {
 protected:
  void SetUp() override { start(); }

  void spread(int each) {
    for (int i = 0; i < each; ++i) {
      put(on_a, "a" + std::to_string(i));
      put(second_rule_on_a, "b" + std::to_string(i));
    }
    ASSERT_EQ(run().size(), 2 * each);
  }

  void remove_from_both(int count) {
    for (int i = 0; i < count; ++i) {
      remove("a" + std::to_string(i));
      planner->objects().remove_desired(second_rule_on_a, entry("b" + std::to_string(i)).key, "", Cause::deleted);
    }
  }

  void put_from(const std::string& source, const std::string& uid, const std::string& value, bool watched = true) {
    rules::Desired desired = entry("x", value);
    desired.source = source;
    planner->objects().set_desired(0, {std::move(desired), 0, planner->view().rules[0]}, std::hash<std::string>()(uid),
                                   watched);
  }

  // Of the next job, which is then refused.
  bool may_recreate() {
    now += 10s;
    planner->advance(now);
    const Job job = planner->next_job().value();
    planner->finish(job, {.outcome = fail("immutable")}, now);
    return job.may_recreate;
  }
};

TEST_F(Applications, TheBrakeCountsAllRulesTogether) {
  spread(8);
  remove_from_both(6);
  EXPECT_THAT(run(1min), IsEmpty());
  EXPECT_EQ(count(State::held, 0) + count(State::held, 1), 12);
}

TEST_F(Applications, TheBrakeLetsASmallShareOfAllRulesThrough) {
  spread(12);
  remove_from_both(6);
  EXPECT_EQ(run(2s).size(), 12);
}

TEST_F(Applications, AnOldHoldInOneRuleHoldsNothingInAnother) {
  fill(20);
  spread(2);
  for (int i = 0; i < 20; ++i) remove(std::to_string(i));
  ASSERT_THAT(run(2min), IsEmpty());
  planner->objects().remove_desired(second_rule_on_a, entry("b0").key, "", Cause::deleted);
  EXPECT_THAT(run(2s), ElementsAre("prune b0"));
}

TEST_F(Applications, RulesThatWantTheSameContentAllSucceed) {
  put(on_a, "x");
  put(second_rule_on_a, "x");
  EXPECT_THAT(run(), ElementsAre("write x"));
  EXPECT_EQ(count(State::synced, 1), 1);
  put(second_rule_on_a, "x", "2");
  EXPECT_THAT(run(), IsEmpty());
  EXPECT_EQ(count(State::failed, 1), 1);
}

TEST_F(Applications, OnlyASourceSeenToBeReplacedAllowsRecreation) {
  put_from("one", "u1", "1");
  run();
  put_from("one", "u1", "2");
  EXPECT_FALSE(may_recreate()) << "an edit";
  put_from("one", "u2", "3", false);
  EXPECT_FALSE(may_recreate()) << "a list";
  planner->objects().remove_desired(on_a, entry("x").key, "one", Cause::deleted);
  put_from("other", "u3", "4");
  EXPECT_FALSE(may_recreate()) << "a move to another source";
  planner->objects().remove_desired(on_a, entry("x").key, "other", Cause::deleted);
  put_from("other", "u4", "5");
  EXPECT_TRUE(may_recreate());

  run(10s);
  put_from("other", "u4", "6");
  EXPECT_FALSE(may_recreate()) << "the replacement has been carried out";
  put_from("other", "u5", "6");
  EXPECT_TRUE(may_recreate()) << "deleted and created between two renderings";
  planner->follow(1, "b", "w", now);
  planner->follow(0, "a", "w", now);
  EXPECT_FALSE(may_recreate()) << "a switch";
}

TEST_F(Applications, ARecreationThatTheSourceWithdrawsDeletesNothing) {
  const auto want = [&](const char* value, bool recreate) {
    rules::Desired desired = entry("x", value);
    desired.policy.recreate = recreate;
    put(on_a, desired);
    planner->advance(now);
  };
  want("1", true);
  run();
  want("2", true);
  const Job job = planner->next_job().value();
  EXPECT_TRUE(planner->still_wanted(job, true));
  want("2", false);
  EXPECT_FALSE(planner->still_wanted(job, true));
  want("1", true);
  EXPECT_FALSE(planner->still_wanted(job, true));
  EXPECT_TRUE(planner->still_wanted(job, false));
}

TEST_F(Applications, AChangeOfAnIgnoredFieldIsNoReasonToWrite) {
  for (const char* value : {"1", "2"}) {
    rules::Desired desired = entry("x", value);
    desired.policy.ignore = {"/data/k"};
    put(on_a, desired);
    EXPECT_EQ(run().size(), value == std::string("1") ? 1 : 0);
  }
}

TEST_F(Applications, APatchThatIsOnlyCheckedAgainIsNotPending) {
  const auto put_patch = [&](const char* value, const char* target_version) {
    rules::Desired patch = entry("theirs", value);
    patch.key.subresource = "patch";
    patch.mode = Mode::patch;
    patch.version = target_version;
    put(on_a, patch);
  };
  put_patch("1", "1");
  EXPECT_THAT(run(), ElementsAre("write theirs"));
  put_patch("1", "100");
  EXPECT_EQ(count(State::pending), 0);
  planner->advance(now);
  EXPECT_TRUE(planner->next_job());
  put_patch("2", "100");
  EXPECT_EQ(count(State::pending), 1);
}

TEST(JobsThatRan, AreForgottenOldestFirstAndNeverWhileWanted) {
  const auto job = [](std::size_t number) {
    const Json object = {{"apiVersion", "batch/v1"},
                         {"kind", "Job"},
                         {"metadata", {{"name", std::to_string(number)}}},
                         {"spec", {{"ttlSecondsAfterFinished", 0}}}};
    return DesiredObject(rules::own(Side::worker, object, ""), 0, {"jobs"});
  };
  Gate gate(1);
  ObjectTable objects({"agent"}, gate.sequencer());
  objects.set_desired(0, job(0));
  JobRuns runs;
  for (std::size_t number = 0; number < 2 * JobRuns::kept_unwanted; ++number) runs.add(job(number));
  runs.forget_oldest(objects);
  EXPECT_TRUE(runs.has_run(job(0)));
  EXPECT_FALSE(runs.has_run(job(JobRuns::kept_unwanted - 1)));
  EXPECT_TRUE(runs.has_run(job(JobRuns::kept_unwanted)));
}

}  // namespace
}  // namespace hubtether::plan
