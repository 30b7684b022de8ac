#include "hubtether/plan/throttle.h"
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

TEST_F(Planning, ASwitchWritesOnlyWhatDiffers) {
  start();
  for (const Origin origin : {on_a, on_b}) put(origin, "same");
  put(on_a, "other", "a");
  put(on_b, "other", "b");
  run();
  EXPECT_EQ(forecast(planner->view(), 1)->changes, 1);
  planner->follow(1, "b", "w", now);
  EXPECT_THAT(run(30s), ElementsAre("write other"));
}

TEST_F(Planning, AStandbyIsNotBehindForLackingWhatTheFollowedHubHasLetGoOf) {
  start();
  for (const Origin origin : {on_a, on_b}) put(origin, "stays");
  put(on_a, "x");
  run();
  EXPECT_EQ(forecast(planner->view(), 1)->lacks, 1);
  planner->objects().remove_desired(on_a, entry("x").key, "", Cause::missing);
  run(5s);
  EXPECT_EQ(std::pair(count(State::held), forecast(planner->view(), 1)->lacks), std::pair(1UL, 0UL));
}

TEST_F(Planning, ASwitchAndAReportLookOnlyAtWhatDiffers) {
  const auto unsettled = [this] { return planner->objects().unsettled().size(); };
  start();
  for (int i = 0; i < 40; ++i) {
    for (const Origin origin : {on_a, on_b}) put(origin, std::to_string(i));
  }
  put(on_b, "7", "of b");
  run(2s);
  EXPECT_EQ(std::tuple(unsettled(), count(State::synced), forecast(planner->view(), 1)->changes), std::tuple(1, 40, 1));

  planner->follow(1, "b", "w", now);
  EXPECT_EQ(unsettled(), 1U);
  EXPECT_THAT(run(2s), ElementsAre("write 7"));
  put(on_a, "7", "of b");
  put(on_a, "8", "of a");
  run();
  EXPECT_EQ(planner->objects().unsettled().at(0)->first.name, "8");
  EXPECT_EQ(std::pair(unsettled(), count(State::synced)), std::pair(1UL, 40UL));
}

TEST(Loading, IsNotOverBetweenARulesListAndTheListOfItsTargets) {
  const std::vector rules{rules::mirror("only", {"v1", "ConfigMap", "", "hub", "apps"})};
  Gate gate(1);
  Planner planner(rules, 1, {"agent"}, {}, {}, gate);
  planner.follow(0, "a", "w", {});
  planner.caches().set_state(on_a, watching);
  EXPECT_FALSE(is_loaded(planner.view(), Lists::whole_or_failing));
  planner.caches().set_target(rules[0].targets[0], {});
  EXPECT_FALSE(is_loaded(planner.view(), Lists::whole_or_failing));
  planner.caches().set_target(rules[0].targets[0], {watching});
  EXPECT_TRUE(is_loaded(planner.view(), Lists::whole_or_failing));
}

TEST_F(Planning, AWitnessedDeletionIsPrunedOnceDeletionsPause) {
  start();
  fill(3);
  remove("0");
  EXPECT_THAT(run(700ms), IsEmpty());
  remove("1");
  EXPECT_THAT(run(700ms), IsEmpty());
  EXPECT_THAT(run(500ms), ElementsAre("prune 0", "prune 1"));
}

TEST_F(Planning, AWitnessDoesNotOutlastASwitch) {
  start();
  fill(2);
  put(on_b, "1");
  remove("0");
  planner->follow(1, "b", "w", now);
  planner->follow(0, "a", "w", now);
  EXPECT_THAT(run(5s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Planning, AMissingSourceIsHeldForTimeSpentFollowingAcrossARestart) {
  start("ConfigMap", {.timers = {10s}});
  fill(2);
  remove("0", Cause::missing);
  EXPECT_THAT(run(6s), IsEmpty());
  planner->set_activity(Activity::stopped, now);
  EXPECT_THAT(run(20s), IsEmpty());
  start("ConfigMap", {.timers = {10s}}, caught_up(planner->view().holds.ledger()));
  put(on_a, "1");
  EXPECT_THAT(run(3s), testing::Not(testing::Contains("prune 0")));
  EXPECT_THAT(run(2s), ElementsAre("prune 0"));
}

TEST_F(Planning, TenMayGoAtOnceAndElevenOfTwentyMayNot) {
  start();
  fill(10);
  for (int i = 0; i < 10; ++i) remove(std::to_string(i));
  EXPECT_EQ(run(61s).size(), 10);
  run(2s);
  fill(20);
  for (int i = 0; i < 11; ++i) remove(std::to_string(i));
  EXPECT_THAT(run(2min), IsEmpty());
  EXPECT_EQ(count(State::held), 11);
}

TEST_F(Planning, ASlowWipeIsStoppedAtTheLimit) {
  start();
  fill(30);
  for (int i = 0; i < 30; ++i, run(1500ms)) remove(std::to_string(i));
  EXPECT_EQ(stored.size(), 15);
  EXPECT_EQ(count(State::held), 15);
}

TEST_F(Planning, AnApprovalCoversNothingFoundLater) {
  start();
  fill(1);
  remove("0", Cause::missing);
  EXPECT_THAT(run(11min), IsEmpty()) << "all of the rule's objects are merely missing";
  EXPECT_EQ(approve_all(), 1);
  EXPECT_THAT(run(), ElementsAre("prune 0"));
  fill(1);
  remove("0", Cause::missing);
  EXPECT_THAT(run(11min), IsEmpty());
}

TEST_F(Planning, AHundredPercentTurnsTheMassHoldOff) {
  start("ConfigMap", {.timers = {1s}, .max_percent = 100});
  fill(20);
  for (int i = 0; i < 20; ++i) remove(std::to_string(i), Cause::missing);
  EXPECT_EQ(run(2s).size(), 20);
}

TEST_F(Planning, AClaimWaitsForApprovalEvenWhenItsDeletionWasSeen) {
  start("PersistentVolumeClaim", {.max_percent = 100});
  fill(2);
  remove("0");
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Planning, NothingIsPrunedWhileAnyListThatCouldHoldTheSourceFails) {
  start();
  fill(2);
  planner->caches().set_state(second_rule_on_a, {CacheState::Phase::forbidden, "403"});
  remove("0");
  EXPECT_THAT(run(11min), IsEmpty());
  put(second_rule_on_a, "0");
  planner->caches().set_state(second_rule_on_a, watching);
  EXPECT_THAT(run(5s), ElementsAre("write 0"));
}

TEST_F(Planning, ADisowningOutlastsASwitch) {
  start("ConfigMap", {.timers = {1s}});
  fill(2);
  put(on_b, "1");
  remove("0", Cause::disowned);
  planner->follow(1, "b", "w", now);
  EXPECT_THAT(run(5s), ElementsAre("disown 0"));
}

class LateAnswers : public Planning {
 protected:
  void SetUp() override {
    start();
    fill(1);
  }

  // A creation that the worker has stored, and whose object has been deleted since.
  Job start_creation() {
    store("0", stored["0"]);
    planner->objects().remove_live(Side::worker, stored["0"]);
    store("0", stored["0"]);
    return start_job();
  }

  const rules::WatchSpec& target() const { return planner->view().rules[0].targets[0]; }
};

TEST_F(LateAnswers, ReviveNothingThatAListHasLeftOut) {
  const Job job = start_creation();
  planner->objects().end_list(target(), true, "1000", planner->objects().next_sequence());
  planner->finish(job, {.object = stored["0"], .wrote = true}, now);
  EXPECT_THAT(run(), ElementsAre("write 0"));
}

TEST_F(LateAnswers, DoNotStandInForAListThatIsUnderWay) {
  const Job job = start_creation();
  const Sequence began = planner->objects().next_sequence();
  planner->finish(job, {.object = stored["0"], .wrote = true}, now);
  planner->objects().end_list(target(), true, "1000", began);
  EXPECT_THAT(run(), ElementsAre("write 0"));
}

TEST_F(LateAnswers, AreNotTakenForAListAfterARestore) {
  stored["0"]["data"]["k"] = "from the backup";
  stored["0"]["metadata"]["resourceVersion"] = "1";
  planner->objects().set_live(Side::worker, stored["0"]);
  EXPECT_THAT(run(), IsEmpty());
  planner->objects().set_live(Side::worker, stored["0"], planner->objects().next_sequence());
  EXPECT_THAT(run(), ElementsAre("write 0"));
}

TEST_F(LateAnswers, DoNotDisownWhatHasItsMarksAgain) {
  put(on_a, "stays");
  run();
  const Json with_marks = stored["0"];
  remove("0", Cause::disowned);
  const Job job = start_job();
  ASSERT_EQ(job.action, Action::disown);
  stored["0"].merge_patch(unmarking(Side::worker));
  store("0", stored["0"]);
  const Json answer = stored["0"];
  store("0", with_marks);
  planner->objects().set_live(Side::worker, stored["0"]);
  planner->finish(job, {.object = answer, .wrote = true}, now);
  run(1s);
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Planning, TheFirstRuleWinsAndTheOtherFails) {
  start();
  put(second_rule_on_a, "x", "second");
  put(on_a, "x", "first");
  run();
  EXPECT_EQ(stored["x"]["data"]["k"], "first");
  EXPECT_EQ(count(State::failed, 1), 1);
}

TEST_F(Planning, ACopyOfOurObjectIsNotOurs) {
  start("ConfigMap", {.timers = {0s}, .max_percent = 100});
  fill(1);
  Json copy = stored["0"];
  copy["metadata"]["name"] = copy["metadata"]["uid"] = "copy";
  planner->objects().set_live(Side::worker, copy);
  EXPECT_THAT(run(5s), IsEmpty());
  put(on_a, "copy");
  EXPECT_THAT(run(5s), IsEmpty());
  EXPECT_EQ(count(State::failed), 1);
}

TEST_F(Planning, RepeatedRepairsSlowDownAndAreReportedAsAFight) {
  start();
  fill(1);
  std::size_t repairs = 0;
  for (int round = 0; round < 100; ++round) {
    stored["0"]["data"]["k"] = "drift";
    store("0", stored["0"]);
    planner->objects().set_live(Side::worker, stored["0"]);
    repairs += run().size();
  }
  EXPECT_THAT(repairs, testing::AllOf(testing::Gt(5), testing::Lt(15)));
  EXPECT_EQ(report::report(planner->view(), now)[0].fights, 1);
  run(26s);  // the last repair, and the wait that shows that no other is needed
  EXPECT_EQ(count(State::synced), 1);
}

TEST_F(Planning, AFightDoesNotDelayASwitch) {
  start();
  fill(1);
  put(on_b, "0", "promoted");
  do {
    stored["0"]["data"]["k"] = "drift";
    store("0", stored["0"]);
    planner->objects().set_live(Side::worker, stored["0"]);
  } while (!run().empty() && now < MonoTime{} + 2h);
  ASSERT_EQ(report::report(planner->view(), now)[0].fights, 1);
  planner->follow(1, "b", "w", now);
  planner->advance(now);
  EXPECT_TRUE(planner->next_job());
}

TEST_F(Planning, ASourceThatWinsByAnothersDepartureNeedsANewFence) {
  start();
  put(second_rule_on_a, "x", "second");
  put(on_a, "x", "first");
  run();
  const Sequence read_started = gate.next_sequence();
  remove("x");
  planner->advance(now);
  EXPECT_GT(planner->next_job().value().fence.received, read_started);
}

TEST_F(Planning, ASourceThatWasRelocatingIsDisownedEvenIfMerelyMissing) {
  start("ConfigMap", {.timers = {1s}});
  fill(2);
  rules::Desired relocating = entry("0");
  relocating.mode = Mode::frozen;
  put(on_a, relocating);
  planner->objects().believe_deletions(false);
  remove("0", Cause::missing);
  EXPECT_THAT(run(5s), ElementsAre("disown 0"));
}

TEST_F(Planning, AHeldObjectIsKeptByRemovingItsMarks) {
  start("ConfigMap", {.timers = {5s}});
  fill(2);
  remove("0", Cause::missing);
  run(1s);
  stored["0"].merge_patch(unmarking(Side::worker));
  store("0", stored["0"]);
  planner->objects().set_live(Side::worker, stored["0"]);
  EXPECT_THAT(run(10s), IsEmpty());
}

TEST_F(Planning, AllMissingIsAMassEvenBesideADisownedObject) {
  start("ConfigMap", {.timers = {0s}});
  fill(2);
  remove("0", Cause::disowned);
  remove("1", Cause::missing);
  EXPECT_THAT(run(5s), ElementsAre("disown 0"));
}

TEST(Throttles, HalveOnA429AndKeepRoomForFirstAttempts) {
  Throttle throttle(8);
  int retries = 0;
  for (; throttle.has_room(true); ++retries) throttle.start(true);
  EXPECT_EQ(retries, 4);
  EXPECT_TRUE(throttle.has_room(false));
  throttle.start(false);
  throttle.finish(false, true);
  EXPECT_FALSE(throttle.has_room(false));
}

TEST(TheGate, PassesOnlyWhatALaterReadHasCovered) {
  const MonoTime now = MonoTime{} + 1h;
  Gate gate(2);
  gate.set_lease(now + 1s);
  gate.set_state_stored(true);
  gate.set_following(0);
  const Sequence earlier_read = gate.next_sequence();
  const FenceToken token{0, gate.next_sequence()};
  gate.record_read(0, earlier_read);
  gate.record_read(1, gate.next_sequence());
  EXPECT_EQ(gate.admit(token, now), Gate::Answer::needs_read);
  gate.record_read(0, gate.next_sequence());
  EXPECT_EQ(gate.admit(token, now), Gate::Answer::pass);

  EXPECT_EQ(gate.admit(token, now + 1s), Gate::Answer::shut) << "the Lease has run out";
  EXPECT_EQ(gate.admit({1, 0}, now), Gate::Answer::shut) << "another hub's change";
  gate.record_changed(0);
  EXPECT_EQ(gate.admit(token, now), Gate::Answer::needs_read);
  gate.set_state_stored(false);
  EXPECT_EQ(gate.admit(token, now), Gate::Answer::shut);
}

TEST_F(Planning, ALargeBatchTakesSeveralTurnsAndHandsOutNoJobMeanwhile) {
  start();
  for (int i = 0; i < 6000; ++i) put(on_a, std::to_string(i));
  EXPECT_EQ(planner->advance(now), now);
  EXPECT_FALSE(planner->idle());
  EXPECT_FALSE(planner->next_job());
  remove("5999");
  planner->advance(now);
  std::size_t jobs = 0;
  while (planner->next_job()) ++jobs;
  EXPECT_EQ(jobs, 5999U);
}

}  // namespace
}  // namespace hubtether::plan
