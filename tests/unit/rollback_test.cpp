// The rollback guard, through the planner.
#include "hubtether/core/marks.h"
#include "hubtether/report/hold_list.h"
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

using testing::UnorderedElementsAre;

ContentId id_of(int number) { return content_id(Digest::of(std::to_string(number))); }

Lineage lineage_up_to(int count) {
  Lineage lineage;
  for (int number = 0; number < count; ++number) lineage.append(id_of(number));
  return lineage;
}

TEST(Lineages, ReadBackAndIgnoreTextThatIsNone) {
  EXPECT_EQ(Lineage(lineage_up_to(3).text()), lineage_up_to(3));
  for (const char* text : {"short", "has a space here", "\"quoted\""}) EXPECT_TRUE(Lineage(text).empty()) << text;
}

TEST(Lineages, DropOnlyWhatEveryStandbyHasPassed) {
  const auto kept = [](const std::vector<ContentId>& standbys) {
    Lineage lineage = lineage_up_to(100);
    lineage.drop_passed(standbys, id_of(100), 32);
    return lineage.size();
  };
  EXPECT_EQ(kept({id_of(100)}), 32);
  EXPECT_EQ(kept({id_of(100), id_of(10)}), 90);
  EXPECT_EQ(kept({id_of(100), ContentId{}}), 100);
  EXPECT_EQ(kept({id_of(-1)}), 100);
}

TEST(Lineages, PastTheBoundKeepBothEndsAndWhatAStandbyHas) {
  Lineage lineage = lineage_up_to(1000);
  lineage.shorten(100, std::vector{id_of(500)});
  EXPECT_EQ(lineage.size(), 100);
  for (const int kept : {0, 24, 500, 926, 999}) EXPECT_TRUE(lineage.contains(id_of(kept))) << kept;
  for (const int dropped : {25, 499, 925}) EXPECT_FALSE(lineage.contains(id_of(dropped))) << dropped;
}

class Rollbacks : public Planning {
 protected:
  void SetUp() override { start_with(); }
  void start_with(std::optional<Duration> hold = std::nullopt, const std::string& kind = "ConfigMap") {
    stored.clear();
    start(kind, {.timers = {.rollback = hold}});
    both("anchor", "1");
    both("x", "v0");
  }

  // As a watch shows it.
  void edit(Origin origin, const std::string& name, const std::string& value) { put(origin, entry(name, value), true); }
  void drop(Origin origin, const std::string& name) {
    planner->objects().remove_desired(origin, entry(name).key, "", Cause::deleted);
  }
  void change(const std::string& name, const std::string& value) {
    edit(on_a, name, value);
    run();
  }
  void copy(const std::string& name, const std::string& value) {
    edit(on_b, name, value);
    run();
  }
  void both(const std::string& name, const std::string& value) {
    change(name, value);
    copy(name, value);
  }
  void delete_on_a(const std::string& name) {
    drop(on_a, name);
    ASSERT_THAT(run(2s), ElementsAre("prune " + name));
  }
  rules::Desired with_note(const std::string& name, const std::string& value) const {
    rules::Desired desired = entry(name, value);
    Json body = reparse(desired.body);
    body["metadata"]["annotations"]["note"] = "1";
    desired.body = dump(body);
    return desired;
  }
  // `edited` says that the agent's copy of the worker's object has that status.
  rules::Desired status(int number, const char* value, Mode mode) const {
    rules::Desired desired = entry(std::to_string(number), value);
    desired.key.subresource = rules::status_subresource;
    desired.mode = mode;
    desired.intent = Digest::of(value);
    return desired;
  }

  std::vector<std::string> promote(std::size_t hub) {
    planner->follow(hub, hub == 0 ? "a" : "b", "w", now);
    return run(2s);
  }
  std::vector<std::string> promote_b() { return promote(1); }
  std::vector<std::string> promote_a() { return promote(0); }

  // With what is stored. The hubs have nothing until the test lists it again.
  void restart(std::size_t hub) {
    const View& view = planner->view();
    Planner::Memory memory{view.holds.ledger(), JobRuns(), view.guard.memory()};
    start(stored.at("anchor")["kind"].get<std::string>(), {.timers = view.holds.timers()}, std::move(memory), hub);
    for (const Origin origin : {on_a, on_b}) put(origin, "anchor");
  }

  std::set<ObjectId> held_ids() const {
    std::set<ObjectId> ids;
    for (const auto& [terms, objects] : report::list_holds(*planner, now)) {
      for (const HeldObject& object : objects) ids.insert(object.id);
    }
    return ids;
  }
  std::string value(const std::string& name) const {
    return stored.contains(name) ? text_at(stored.at(name), "data", "k") : "gone";
  }
};

TEST_F(Rollbacks, NoTimerEndsAHoldByDefault) {
  both("gone", "1");
  change("x", "v1");
  change("recent", "1");
  delete_on_a("gone");
  EXPECT_THAT(promote_b(), IsEmpty());
  now += 1000h;
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_EQ(count(State::held), 3);
}

TEST_F(Rollbacks, ATimerThatIsSetEndsThemAndSaysSo) {
  start_with(1min);
  change("x", "v1");
  change("recent", "1");
  EXPECT_THAT(promote_b(), IsEmpty());
  EXPECT_THAT(run(50s), IsEmpty());
  planner->set_activity(Activity::pinned, now);
  EXPECT_THAT(run(5min), IsEmpty());
  planner->set_activity(Activity::following, now);
  EXPECT_THAT(run(10s), UnorderedElementsAre("write x", "prune recent"));
  EXPECT_THAT(planner->take_lapsed(), UnorderedElementsAre("ConfigMap apps/x", "ConfigMap apps/recent"));
  EXPECT_TRUE(planner->view().guard.is_idle());
}

TEST_F(Rollbacks, ATimerOfZeroTurnsTheGuardOff) {
  start_with(0s);
  change("x", "v1");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AHubThatHasCaughtUpMayGoBack) {
  for (const char* value : {"v1", "v2"}) change("x", value);
  promote_b();
  copy("x", "v1");
  EXPECT_EQ(value("x"), "v2");
  copy("x", "v2");
  copy("x", "v1");
  EXPECT_EQ(value("x"), "v1");
  EXPECT_EQ(count(State::held), 0);
}

TEST_F(Rollbacks, EvenIfItGoesBackBeforeTheGuardHasLooked) {
  change("x", "v1");
  promote_b();
  edit(on_b, "x", "v1");
  edit(on_b, "x", "v0");
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, ACopyThatIsNotKnownToBeCurrentCatchesUpOnNothing) {
  for (const char* value : {"good", "bad", "good"}) change("x", value);
  copy("x", "good");
  proving_rules.clear();
  promote_b();
  copy("x", "bad");
  proving_rules = {0, 1};
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, WhatAStandbyCaughtUpOnCountsAtTheSwitch) {
  both("x", "v1");
  copy("x", "v0");
  EXPECT_EQ(forecast(planner->view(), 1)->rollbacks, 0);
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AndOutlastsAWriteBeforeTheProof) {
  both("x", "v1");
  copy("x", "v2");
  proving_rules.clear();
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
  put(on_b, "x", "v0");
  proving_rules = {0, 1};
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AlsoIfItsListEndedLast) {
  change("x", "v1");
  planner->caches().set_state(on_b, {});
  copy("x", "v1");
  planner->caches().set_state(on_b, watching);
  run();
  put(on_b, "x", "v0");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, NewContentOnTheWorkerUndoesThat) {
  both("x", "v1");
  copy("x", "v0");
  change("x", "v0");
  change("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AndSoDoesAChangeThatWasUndoneDuringAFreeze) {
  edit(on_a, "x", "v1");
  planner->advance(now);
  change("x", "v0");
  copy("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AStandbyThatReplaysIsNotAheadEvenAfterARestart) {
  for (const char* value : {"good", "bad", "good"}) change("x", value);
  restart(0);
  put(on_a, "x", "good");
  for (const char* value : {"good", "bad"}) copy("x", value);
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, TheOldHubIsNotAheadWhenItMirrorsTheNewOne) {
  change("x", "v1");
  promote_b();
  change("x", "v0");
  EXPECT_THAT(promote_a(), IsEmpty());
}

TEST_F(Rollbacks, AHubThatHasNotCaughtUpMayNotDeleteEither) {
  change("x", "v1");
  promote_b();
  drop(on_b, "x");
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, WhatAStandbyLostBeforeTheSwitchHasNoTimer) {
  drop(on_b, "x");
  promote_b();
  EXPECT_THAT(run(11min), IsEmpty());
}

TEST_F(Rollbacks, WhatIsHeldForGoodDoesNotTripTheBrake) {
  for (int number = 0; number < 20; ++number) change(std::to_string(number), "1");
  promote_b();
  drop(on_b, "x");
  EXPECT_THAT(run(2s), ElementsAre("prune x"));
}

TEST_F(Rollbacks, NorDoesItStandInForARulesLastSource) {
  drop(on_b, "anchor");
  promote_b();
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::missing);
  EXPECT_THAT(run(11min), IsEmpty());
}

TEST_F(Rollbacks, ContentThatWasNeverWrittenCountsToo) {
  edit(on_a, "x", "v1");
  change("x", "v2");
  edit(on_a, "x", "v3");
  change("x", "v2");
  for (const char* value : {"v1", "v3"}) {
    copy("x", value);
    EXPECT_EQ(forecast(planner->view(), 1)->rollbacks, 1) << value;
  }
}

TEST_F(Rollbacks, EvenIfTheObjectMovedToAnotherSourceMeanwhile) {
  edit(second_rule_on_a, "moved", "v1");
  edit(on_a, "moved", "v2");
  drop(second_rule_on_a, "moved");
  copy("moved", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AVersionThatTheAgentSleptThroughIsOlder) {
  restart(0);
  put(on_a, "x", "v3");
  run();
  restart(0);  // the standby is seen only now
  put(on_a, "x", "v3");
  put(on_b, "x", "v1");
  copy("x", "v2");
  EXPECT_THAT(promote_b(), IsEmpty());
  copy("x", "v4");
  EXPECT_EQ(value("x"), "v4");
}

TEST_F(Rollbacks, AStandbyWhoseLabelsDifferGetsPastSuchAVersionToo) {
  restart(0);
  put(on_a, "x", "v1");
  for (const char* value : {"v0", "v1"}) {
    put(on_b, with_note("x", value), true);
    run();
  }
  put(on_b, with_note("x", "v2"), true);
  change("x", "v2");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, WhatAHubDeletedIsOlderThoughItTookAnApproval) {
  proving_rules.clear();
  planner->new_claim(now);
  drop(on_a, "x");
  proving_rules = {0, 1};
  run(2s);
  ASSERT_EQ(approve_all(), 1);
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AStandbyThatMadeTheSameDeletionHasMissedNothing) {
  drop(on_b, "x");
  planner->objects().remove_desired(on_a, entry("x").key, "", Cause::missing);
  ASSERT_THAT(run(11min), ElementsAre("prune x"));
  copy("x", "v1");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AHubThatHasBeenFollowedIsPastADeletionThatTheAgentSleptThrough) {
  restart(0);
  ASSERT_THAT(run(11min), testing::Contains("prune x"));
  ASSERT_THAT(promote_b(), IsEmpty());
  planner->new_claim(now);
  edit(on_b, "x", "v1");
  EXPECT_THAT(run(2s), ElementsAre("write x"));
}

TEST_F(Rollbacks, ButNotUntilItHasBeenCompared) {
  restart(0);
  ASSERT_THAT(run(11min), testing::Contains("prune x"));
  planner->follow(1, "b", "w", now);
  planner->new_claim(now);
  edit(on_b, "x", "v1");
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(Rollbacks, WhatAHubReplacesAsItConcedesIsOlder) {
  planner->objects().believe_deletions(false);
  for (const char* value : {"v1", "v2"}) edit(on_a, "x", value);
  planner->objects().believe_deletions(true);
  run();
  edit(on_b, "x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, WhatAListShowedAsAHubWasLeftDoesNotMakeThatHubOlder) {
  planner->objects().believe_deletions(false);
  put(on_a, "x", "v1");
  planner->advance(now);
  planner->follow(1, "b", "w", now);
  planner->objects().believe_deletions(true);
  drop(on_b, "x");
  planner->advance(now);
  EXPECT_THAT(promote_a(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AListThatShowsWhatTheWorkerHasLeavesNoGap) {
  restart(0);
  put(on_a, "x", "v0");
  change("x", "v1");
  copy("x", "other");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, WhatAHubDeletesOnceItIsLeftIsNotOlder) {
  planner->objects().believe_deletions(false);
  drop(on_a, "x");
  copy("x", "v1");
  planner->objects().believe_deletions(true);
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, EvenIfItsHubIsFirstSeenOnceItIsFollowed) {
  restart(0);
  put(on_a, "x", "v2");
  run();
  restart(1);
  put(on_b, "x", "v1");
  run(2s);
  EXPECT_EQ(value("x"), "v2");
}

TEST_F(Rollbacks, OrTheWriteGoesBeforeTheProof) {
  restart(0);
  proving_rules.clear();
  planner->new_claim(now);
  put(on_a, "x", "v2");
  put(on_b, "x", "v1");
  run();
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, OlderContentWithANoteIsStillOlder) {
  change("x", "v1");
  promote_b();
  put(on_b, with_note("x", "v0"), true);
  EXPECT_THAT(run(), IsEmpty());
  put(on_b, with_note("x", "v1"), true);
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, EvenIfNoHubHasHadItSinceARestart) {
  restart(0);
  put(on_a, "x", "v1");
  put(on_b, "x", "v1");
  run();
  put(on_b, with_note("x", "v0"), true);
  put(on_a, "x", "v2");
  run();
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, OrIfTheHubsDifferedInTheNoteWhenOneWasEdited) {
  put(on_b, with_note("x", "v0"), true);
  planner->set_activity(Activity::stopped, now);
  planner->follow(1, "b", "w", now);
  edit(on_b, "x", "v1");
  planner->set_activity(Activity::following, now);
  EXPECT_THAT(run(), ElementsAre("write x"));
  EXPECT_THAT(promote_a(), IsEmpty());
}

TEST_F(Rollbacks, ASourceThatMovesBehindALateWatchHasNotCaughtUpOnADeletion) {
  delete_on_a("x");
  promote_b();
  proving_rules.clear();
  drop(on_b, "x");
  run(11s);
  edit(on_a, "x", "v0");
  run();
  edit({1, 1}, "x", "v0");
  proving_rules = {0, 1};
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held, 1), 1);
}

TEST_F(Rollbacks, WhatATimerLetsGoCountsForTheBrake) {
  start_with(10s);
  for (int number = 0; number < 10; ++number) change("recent-" + std::to_string(number), "1");
  for (int number = 0; number < 5; ++number) both(std::to_string(number), "1");
  promote_b();
  ASSERT_THAT(run(11s), testing::SizeIs(10));
  drop(on_b, "0");
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(Rollbacks, ContentThatASwitchReplacedIsNotOlder) {
  copy("x", "other");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
  EXPECT_THAT(promote_a(), ElementsAre("write x"));
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, NorIfTheAgentDiedBeforeItWrote) {
  copy("x", "other");
  planner->follow(1, "b", "w", now);
  planner->advance(now);
  restart(1);
  put(on_b, "x", "other");
  put(on_a, "x", "v0");
  run();
  promote_a();
  EXPECT_EQ(value("x"), "v0");
}

TEST_F(Rollbacks, UnlessTheOldHubHadReplacedItToo) {
  edit(on_a, "x", "v1");
  edit(on_b, "x", "v1");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
  put(on_a, "x", "v0");
  planner->restored(0, now);
  EXPECT_THAT(promote_a(), IsEmpty());
}

TEST_F(Rollbacks, OrTheNewHubDeletedItWhileTheWriteWasOnItsWay) {
  edit({1, 1}, "moved", "old");
  ASSERT_THAT(promote_b(), testing::Contains("write moved"));
  edit(on_a, "moved", "new");
  edit(second_rule_on_a, "moved", "old");
  planner->follow(0, "a", "w", now);
  std::vector<Job> jobs;
  for (planner->advance(now); const auto job = planner->next_job();) jobs.push_back(*job);
  drop(second_rule_on_a, "moved");
  planner->advance(now);
  for (const Job& job : jobs) carry_out(job);
  ASSERT_EQ(value("moved"), "new");
  promote_b();
  EXPECT_EQ(value("moved"), "new");
}

TEST_F(Rollbacks, WhichHoldsWithANoteToo) {
  edit(on_a, "x", "v1");
  drop(on_b, "x");
  promote_b();
  EXPECT_THAT(promote_a(), ElementsAre("write x"));
  put(on_b, with_note("x", "v0"), true);
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AFixOverAHeldObjectOutlastsAFailBack) {
  change("x", "v1");
  promote_b();
  copy("x", "v2");
  EXPECT_THAT(promote_a(), IsEmpty());
  EXPECT_EQ(value("x"), "v2");
}

TEST_F(Rollbacks, EvenIfItComesBeforeTheProofOrBeforeTheGuardHasLooked) {
  for (const bool has_looked : {false, true}) {
    start_with();
    for (const char* name : {"x", "recent"}) change(name, "v1");
    proving_rules.clear();
    planner->follow(1, "b", "w", now);
    if (has_looked) run();
    for (const char* name : {"x", "recent"}) edit(on_b, name, "v2");
    proving_rules = {0, 1};
    EXPECT_THAT(run(), UnorderedElementsAre("write x", "write recent"));
    EXPECT_THAT(promote_a(), IsEmpty()) << has_looked;
  }
}

TEST_F(Rollbacks, OrTheSwitchCameWithARestart) {
  change("x", "v1");
  restart(1);
  proving_rules.clear();
  put(on_a, "x", "v1");
  put(on_b, "x", "v0");
  run();
  copy("x", "v2");
  EXPECT_THAT(promote_a(), IsEmpty());
}

TEST_F(Rollbacks, AnApprovalCoversOneContentAndMakesNothingOlder) {
  for (const char* value : {"v1", "v2"}) change("x", value);
  promote_b();
  const std::set<ObjectId> for_v0 = held_ids();
  copy("x", "v1");
  EXPECT_THAT(planner->approve(for_v0, now), IsEmpty());
  planner->approve(held_ids(), now);
  EXPECT_THAT(run(), ElementsAre("write x"));
  EXPECT_THAT(promote_a(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AnApprovalIsSpentEvenWhileAnotherRuleCannotList) {
  change("x", "v1");
  planner->caches().set_state({1, 1}, {CacheState::Phase::forbidden, "403"});
  promote_b();
  planner->approve(held_ids(), now);
  EXPECT_THAT(run(1s), ElementsAre("write x"));
  EXPECT_TRUE(planner->view().holds.empty());
}

TEST_F(Rollbacks, ASwitchKeepsAPendingDisown) {
  change("x", "v1");
  change("recent", "1");
  promote_b();
  ASSERT_THAT(planner->disown(held_ids(), now), testing::SizeIs(2));
  EXPECT_THAT(promote_a(), UnorderedElementsAre("disown x", "disown recent"));
}

TEST_F(Rollbacks, ANewClaimAndARestoreStartAfresh) {
  for (const bool is_restore : {false, true}) {
    start_with();
    both("x", "v1");
    is_restore ? planner->restored(0, now) : planner->new_claim(now);
    put(on_a, "x", "v0");
    EXPECT_THAT(run(2s), IsEmpty()) << is_restore;
  }
}

TEST_F(Rollbacks, AndCallOffTheWritesThatWaitAtTheFence) {
  both("x", "v1");
  edit(on_a, "x", "v0");
  const Job revert = start_job();
  EXPECT_TRUE(planner->still_wanted(revert, false));
  planner->new_claim(now);
  EXPECT_FALSE(planner->still_wanted(revert, false));
}

TEST_F(Rollbacks, AHubThatDeletesWhileTheAgentIsOffHasCaughtUp) {
  delete_on_a("x");
  promote_b();
  restart(1);
  run(1s);
  copy("x", "v0");
  EXPECT_EQ(value("x"), "v0");
}

TEST_F(Rollbacks, ARestoredStandbyIsNoLongerAhead) {
  both("x", "v1");
  put(on_b, "x", "v0");
  planner->restored(1, now);
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AFirstStartStoresThatItHasCaughtUpBeforeItsFirstWrite) {
  stored.clear();
  start();
  planner->take_hold_changes();
  put(on_a, "x");
  start_job();
  EXPECT_TRUE(planner->take_hold_changes().decided);
  EXPECT_TRUE(planner->view().guard.is_idle());
}

TEST_F(Rollbacks, ARestartKeepsWhoHasCaughtUp) {
  change("x", "v1");
  both("y", "v0");
  both("y", "v1");
  promote_b();
  restart(1);
  for (const char* name : {"x", "y"}) put(on_b, name, "v0");
  run(2s);
  EXPECT_EQ(value("x"), "v1");
  EXPECT_EQ(value("y"), "v0");
}

TEST_F(Rollbacks, DriftTakesNoEvidenceAway) {
  change("x", "v1");
  promote_b();
  store("x", stored["x"]);
  planner->objects().remove_live(Side::worker, stored.extract("x").mapped());
  EXPECT_THAT(run(2s), IsEmpty());
  copy("x", "v1");
  EXPECT_EQ(value("x"), "v1");
  planner->restored(1, now);
  put(on_b, "x", "v0");
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(Rollbacks, AnObjectThatGoesWithItsSourceNeedsNoProofToBeOlder) {
  proving_rules.clear();
  store("x", stored["x"]);
  planner->objects().remove_live(Side::worker, stored.extract("x").mapped());
  drop(on_a, "x");
  run();
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, ADeletionIsStoredBeforeItsPrune) {
  drop(on_a, "x");
  planner->take_hold_changes();
  const Job prune = start_job();
  EXPECT_EQ(prune.action, Action::prune);
  EXPECT_TRUE(planner->take_hold_changes().decided);
  EXPECT_THAT(planner->view().guard.memory().tombstones, testing::SizeIs(1));
}

TEST_F(Rollbacks, AnOrdinaryChangeLeavesNoTombstone) {
  for (const char* value : {"v1", "v2"}) change("x", value);
  run();
  EXPECT_THAT(planner->view().guard.memory().tombstones, IsEmpty());
}

TEST_F(Rollbacks, APruneThatLandsAfterTheSwitchIsNotUndone) {
  drop(on_a, "x");
  const Job prune = start_job();
  EXPECT_THAT(promote_b(), IsEmpty());
  carry_out(prune);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, NorIsAWrite) {
  edit(on_a, "x", "v1");
  const Job write = start_job();
  EXPECT_THAT(promote_b(), IsEmpty());
  carry_out(write);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(value("x"), "v1");
}

TEST_F(Rollbacks, PastTheBoundTheDeletionsThatAStandbyHasMissedAreKept) {
  delete_on_a("x");
  for (int number = 0; number < 6000; ++number) {
    edit(on_a, std::to_string(number), "1");
    drop(on_a, std::to_string(number));
    planner->advance(now);
  }
  std::size_t size = 0;
  for (const auto& [key, tombstone] : planner->view().guard.memory().tombstones) size += tombstone.stored_size();
  EXPECT_THAT(size, testing::AllOf(testing::Le(Evidence::max_tombstones_size), testing::Gt(200'000)));
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, StatusesThatNeverChangedTakeNoRoomFromOneThatHas) {
  constexpr int statuses = 9000;
  for (int number = 0; number < statuses; ++number) {
    for (const Origin hub : {on_a, on_b}) put(hub, status(number, "old", Mode::edited));
  }
  run();
  for (const int number : {0, statuses - 1}) {
    put(on_a, status(number, "new", Mode::edited), true);
    put(on_b, status(number, "old", Mode::edit));
  }
  run();
  EXPECT_THAT(promote_b(), IsEmpty());
  EXPECT_EQ(count(State::held), 2);
}

TEST_F(Rollbacks, AStatusIsStoredOnceBeforeItIsReplaced) {
  put(on_a, status(1, "old", Mode::edited));
  run();
  for (const char* value : {"new", "newer"}) {
    planner->take_hold_changes();
    put(on_a, status(1, value, Mode::edit), true);
    planner->advance(now);
    EXPECT_EQ(planner->take_hold_changes().decided, std::string(value) == "new");
  }
}

TEST_F(Rollbacks, AStatusIsHeldThoughTheWorkersWatchShowsItOnlyAfterTheSwitch) {
  for (const Origin hub : {on_a, on_b}) put(hub, status(1, "old", Mode::edited));
  run();
  put(on_a, status(1, "new", Mode::edit), true);
  planner->finish(start_job(), {.wrote = true}, now);
  EXPECT_THAT(promote_b(), IsEmpty());
  put(on_b, status(1, "old", Mode::edit));
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, AStandbyStuckFurtherBackThanTheBoundIsStillHeld) {
  for (std::size_t number = 0; number < Lineage::longest / 2 + 10; ++number) change("x", std::to_string(number));
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, ALaterRuleThatIsListedFirstDoesNotCatchUpForAnEarlierOne) {
  change("x", "v1");
  planner->caches().set_state(on_b, {});
  drop(on_b, "x");
  put({1, 1}, "x", "other");
  promote_b();
  put(on_b, "x", "v0");
  planner->caches().set_state(on_b, watching);
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(Rollbacks, ThePlainHashesOfAHeldSecretAreKeyedAndItStaysHeld) {
  start_with(std::nullopt, "Secret");
  const auto plain = [&](const char* value) { return Digest::of("first " + entry("x", value).body); };
  stored["x"]["data"]["k"] = "v1";
  Json& marks = stored["x"]["metadata"]["annotations"];
  marks[marks::digest] = plain("v1").hex();
  marks[marks::replaced] = std::string(content_id(plain("v0")).data(), sizeof(ContentId));
  start("Secret", {}, {}, 1);
  put(on_b, "anchor");
  put(on_b, "x", "v0");
  EXPECT_THAT(run(2s), testing::Contains("rekey x"));
  EXPECT_EQ(value("x"), "v1");
  EXPECT_EQ(count(State::held), 1);
  EXPECT_THAT(dump(stored["x"]), testing::Not(testing::HasSubstr(plain("v1").hex())));
}

TEST_F(Rollbacks, WithoutItsKeyASecretIsHeldUnlessItIsEqual) {
  start_with(std::nullopt, "Secret");
  owner.key = HashKey("another");
  start("Secret");
  put(on_a, "anchor");
  put(on_a, "x", "unknown");
  EXPECT_THAT(run(2s), ElementsAre("write anchor"));
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, NoSecretIsWrittenWhileTheKeyCannotBeStored) {
  owner.key_error = "forbidden";
  start_with(std::nullopt, "Secret");
  EXPECT_THAT(stored, IsEmpty());
  EXPECT_EQ(count(State::failed), 2);
}

// Every history of four changes, with a standby that replays any part of it before its promotion and the rest after.
TEST_F(Rollbacks, NoReplayTakesTheWorkerBackUntilTheHubHasWantedWhatItHas) {
  const std::array<std::string, 3> values{"v0", "v1", "gone"};
  for (int code = 0; code < 3 * 3 * 3 * 3; ++code) {
    std::vector<std::string> history{"v0"};
    for (int digits = code; history.size() <= 4; digits /= 3) history.push_back(values.at(digits % 3));
    if (std::ranges::adjacent_find(history) != history.end()) continue;
    for (std::size_t promoted_at = 0; promoted_at < history.size(); ++promoted_at) {
      SCOPED_TRACE(join(history, " ") + ", promoted at " + std::to_string(promoted_at));
      start_with();
      const auto make = [&](Origin origin, const std::string& wanted) {
        wanted == "gone" ? drop(origin, "x") : edit(origin, "x", wanted);
        run(1200ms);
      };
      for (const std::string& each : history) make(on_a, each);
      bool caught_up = false;
      for (std::size_t step = 0; step < history.size(); ++step) {
        make(on_b, history[step]);
        if (step == promoted_at) promote_b();
        caught_up |= step >= promoted_at && history[step] == history.back();
        EXPECT_EQ(value("x"), caught_up ? history[step] : history.back()) << "at step " << step;
      }
      EXPECT_EQ(count(State::held), 0);
    }
  }
}

}  // namespace
}  // namespace hubtether::plan
