// Nothing is pruned without proof, and only what a watch showed on the followed hub counts as a deletion.
#include "hubtether/table/source_tracker.h"
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

class Proof : public Planning {
 protected:
  void SetUp() override {
    start("ConfigMap", {.timers = {10s}});
    fill(3);
  }
};

TEST_F(Proof, IsNeededFromEveryRuleThatCouldOwnTheObject) {
  proving_rules = {0};
  remove("0");
  EXPECT_THAT(run(1min), IsEmpty());
  proving_rules = {0, 1};
  EXPECT_THAT(run(), ElementsAre("prune 0"));
}

TEST_F(Proof, IsAskedForOnlyOnceThePruneIsDue) {
  proving_rules = {};
  remove("0");
  run(500ms);
  EXPECT_EQ(planner->proof_wanted(0), 0);
  const Sequence too_early = gate.next_sequence();
  for (const Origin origin : {on_a, second_rule_on_a}) planner->caches().set_proven(origin, too_early);
  EXPECT_THAT(run(5s), IsEmpty());
  EXPECT_GT(planner->proof_wanted(0), too_early);
}

TEST_F(Proof, IsNeededAfterAHoldAndAfterAnApproval) {
  proving_rules = {};
  remove("0", Cause::missing);
  EXPECT_THAT(run(1min), IsEmpty());
  EXPECT_EQ(approve_all(), 1);
  EXPECT_THAT(run(1min), IsEmpty());
  put(on_a, "0");  // what the proof would have brought
  proving_rules = {0, 1};
  EXPECT_THAT(run(1min), IsEmpty());
}

TEST_F(Proof, ThatBringsAnotherDeletionStartsThePauseAgain) {
  proving_rules = {};
  remove("0");
  run(2s);
  remove("1");
  prove(0);
  prove(1);
  proving_rules = {0, 1};
  EXPECT_THAT(run(700ms), IsEmpty());
  EXPECT_THAT(run(500ms), ElementsAre("prune 0", "prune 1"));
}

TEST_F(Proof, DoesNotOutlastAFreeze) {
  proving_rules = {};
  remove("0");
  run(2s);
  prove(0);
  prove(1);
  planner->set_activity(Activity::stopped, now);
  EXPECT_THAT(run(1s), IsEmpty());
  EXPECT_EQ(planner->proof_wanted(0), 0) << "a frozen agent puts no load on the hub";
  planner->set_activity(Activity::following, now);
  EXPECT_THAT(run(1s), IsEmpty());
  proving_rules = {0, 1};
  EXPECT_THAT(run(), ElementsAre("prune 0"));
}

TEST_F(Proof, GrowsStaleWhileTheWriteWaits) {
  proving_rules = {};
  remove("0");
  run(2s);
  prove(0);
  prove(1);
  now += Orphan::proof_lasts;
  EXPECT_THAT(run(1s), IsEmpty());
  EXPECT_GT(planner->proof_wanted(0), 0);
}

TEST_F(Proof, AClosedWatchStopsPrunesAndTimers) {
  remove("0");
  remove("1", Cause::missing);
  planner->caches().set_state(second_rule_on_a, watch_closed);
  EXPECT_THAT(run(1min), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
  planner->caches().set_state(second_rule_on_a, watching);
  set_worker(watch_closed);
  EXPECT_THAT(run(1min), IsEmpty());
  set_worker(watching);
  EXPECT_THAT(run(9s), ElementsAre("prune 0"));
  EXPECT_THAT(run(2s), ElementsAre("prune 1"));
}

TEST_F(Proof, ATimerKeepsItsProgressWhileAWatchIsRenewed) {
  remove("0", Cause::missing);
  for (int renewal = 0; renewal < 22; ++renewal) {
    run(400ms);
    planner->caches().set_state(on_a, watch_closed);
    run();
    planner->caches().set_state(on_a, watching);
  }
  EXPECT_FALSE(stored.contains("0"));
}

TEST_F(Proof, APruneIsCalledOffAtTheLastMomentIfItsSourceReturns) {
  proving_rules = {};
  remove("0");
  run(2s);
  prove(0);
  prove(1);
  const Job job = planner->next_job().value();
  store("0", stored["0"]);
  planner->objects().set_live(Side::worker, stored["0"]);
  EXPECT_TRUE(planner->still_wanted(job, true)) << "a busy object must not escape its prune";
  put(second_rule_on_a, "0");
  EXPECT_FALSE(planner->still_wanted(job, true));
}

TEST_F(Proof, IsSoughtLessOftenForADeleteThatKeepsFailing) {
  remove("0");
  int proofs = 0;
  for (const MonoTime end = now + 1h; now < end; now += 500ms) {
    planner->advance(now);
    proofs += planner->proof_wanted(0) > 0 ? 1 : 0;
    prove(0);
    prove(1);
    while (const auto job = planner->next_job()) planner->finish(*job, {.outcome = fail("denied")}, now);
  }
  EXPECT_THAT(proofs, testing::AllOf(testing::Gt(20), testing::Lt(60)));
  EXPECT_EQ(count(State::failed), 1);
}

TEST_F(Planning, DeletionsThatCannotBeJudgedYetCountTowardAWipe) {
  start();
  fill(30);
  SourceFailures failures;
  for (int i = 0; i < 30; ++i) remove(std::to_string(i));
  for (int i = 0; i < 20; ++i) failures.named.insert(entry(std::to_string(i)).key);
  planner->caches().set_failures(second_rule_on_a, failures);
  EXPECT_THAT(run(5s), IsEmpty());
}

TEST_F(Planning, HoldsThatWereTooManyToStoreWaitForAnOrphanThatCannotBeJudgedYet) {
  start();
  fill(3);
  start("ConfigMap", {.timers = {1s}}, caught_up({.hub = "a", .hold_all = true}));
  for (const char* name : {"1", "2"}) put(on_a, name);
  planner->caches().set_failures(on_a, {.incomplete = true});
  run(1s);
  planner->caches().set_failures(on_a, {});
  EXPECT_THAT(run(1min), IsEmpty());
}

class Sources : public Planning {
 protected:
  using SourceState = rules::SourceResult::State;
  using Gap = SourceTracker::Gap;

  void SetUp() override {
    start();
    tracker_.emplace(planner->objects(), on_a, planner->view().rules[0]);
    want("Set/a", "1", {"x", "y"});
    want("Set/b", "1", {"z"});
    ASSERT_EQ(update().size(), 3);
  }

  void want(const std::string& source, const std::string& version, const std::vector<std::string>& names) {
    sources[source] = {.version = version};
    for (const std::string& name : names) sources[source].objects.emplace_back(entry(name)).source = source;
  }

  std::vector<std::string> update(SourceTracker::Gaps gaps = {}) {
    sources.contains("Set/*") ? tracker_->pause(1, sources, gaps)
                              : tracker_->update(1, tracker_->hasher().hash(sources), gaps);
    tracker_->withdraw();
    planner->caches().set_failures(on_a, tracker_->failures());
    return run(2s);
  }

  static constexpr SourceTracker::Gaps on_worker{Gap::missed, Gap::none}, on_hub{Gap::none, Gap::missed};
  rules::SourceResults sources;
  std::optional<SourceTracker> tracker_;
};

TEST_F(Sources, AnObjectThatLeavesAChangedSourceIsDeleted) {
  want("Set/a", "2", {"x"});
  EXPECT_THAT(update(on_worker), ElementsAre("prune y"));
}

TEST_F(Sources, WhatAFailedSourceAsksToKeepOutlivesIt) {
  sources["Set/a"] = {.kept = {entry("x").key}};
  sources["Set/a"].fail("a mistake");
  EXPECT_THAT(update(), IsEmpty());
  sources.erase("Set/a");
  EXPECT_THAT(update(), testing::UnorderedElementsAre("disown x", "prune y"));
}

TEST_F(Sources, AfterAGapOnTheHubItIsMerelyMissing) {
  sources.erase("Set/b");
  EXPECT_THAT(update(on_hub), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Sources, ADeletionFromAnOutageIsHeld) {
  sources.erase("Set/b");
  EXPECT_THAT(update({Gap::none, Gap::replayed}), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Sources, ADeletionThatIsStillToBeWithdrawnAtASwitchIsHeld) {
  sources.erase("Set/b");
  tracker_->update(1, tracker_->hasher().hash(sources), {});
  tracker_->forget_deletions();
  EXPECT_THAT(update(), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Sources, AChangeOnTheWorkerIsNoDeletion) {
  want("Set/a", "1", {"x"});
  EXPECT_THAT(update(), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Sources, AnObjectThatMovesBetweenThemIsNotWritten) {
  want("Set/a", "2", {"x"});
  want("Set/b", "2", {"y", "z"});
  EXPECT_THAT(update(), IsEmpty());
  EXPECT_EQ(count(State::synced), 3);
}

TEST_F(Sources, AFailedOneKeepsItsObjectsUntilItRendersAgain) {
  want("Set/a", "2", {});
  sources["Set/a"].fail("broken");
  EXPECT_THAT(update(), IsEmpty());
  want("Set/a", "2", {"x"});
  EXPECT_THAT(update(), ElementsAre("prune y"));
}

TEST_F(Sources, AKindThatCannotBeListedKeepsAllItsObjects) {
  sources.clear();
  sources["Set/*"].fail("forbidden");
  EXPECT_THAT(update(), IsEmpty());
  EXPECT_EQ(count(State::held), 0);
}

TEST_F(Sources, OneThatAWatchShowsTerminatingIsDeleted) {
  sources["Set/b"] = {.state = SourceState::terminating, .version = "1"};
  EXPECT_THAT(update(), ElementsAre("prune z"));
}

TEST_F(Sources, OneThatAListShowsTerminatingIsHeldUnlessItWaitsForTheAgent) {
  sources["Set/b"] = {.state = SourceState::terminating, .version = "2"};
  EXPECT_THAT(update(on_hub), IsEmpty());
  sources["Set/b"] = {.state = SourceState::finalizing, .named = {entry("z").key}, .version = "2"};
  EXPECT_THAT(update(on_hub), ElementsAre("prune z"));
}

}  // namespace
}  // namespace hubtether::plan
