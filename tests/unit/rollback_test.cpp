// The rollback guard, through the planner.
#include <random>

#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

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
  void SetUp() override {
    start();
    put_on_a("anchor");
    put(on_b, "anchor");
    both("x", "v0");
  }

  // Stores it on hub b, as its next write unless `version` says otherwise.
  void put_on_b(const std::string& name, const std::string& value, std::int64_t version = 0) {
    rules::Desired desired = entry(name, value);
    desired.edition.edit.stamp.version = version > 0 ? version : ++writes_on_b;
    put(on_b, std::move(desired));
  }
  void put_on_a(const std::string& name, const std::string& value = "1") {
    rules::Desired desired = entry(name, value);
    desired.edition.edit.stamp.version = ++writes_on_a;
    put(on_a, std::move(desired));
  }
  void both(const std::string& name, const std::string& value) {
    change(name, value);
    put_on_b(name, value);
    run();
  }
  void change(const std::string& name, const std::string& value) {
    put_on_a(name, value);
    run();
  }
  void delete_on_a(const std::string& name) {
    remove(name);
    ASSERT_THAT(run(2s), ElementsAre("prune " + name));
  }
  // `edited` says that the agent's copy of the worker's object has that status.
  rules::Desired status(int number, const char* value, Mode mode) const {
    rules::Desired desired = entry(std::to_string(number), value);
    desired.key.subresource = rules::status_subresource;
    desired.mode = mode;
    desired.intent = Digest::of(value);
    return desired;
  }
  // Leaves a gap in the hub's count, for late events to fall into.
  std::vector<std::string> promote_b() {
    promoted_at = writes_on_b += 100;
    planner->follow(1, "b", "w", now, WriteStamp{promoted_at, WriteStamp::latest});
    return run(2s);
  }

  std::vector<std::string> promote_a() {
    planner->follow(0, "a", "w", now, WriteStamp{writes_on_a, WriteStamp::latest});
    return run(2s);
  }

  std::int64_t writes_on_a = 0, writes_on_b = 0, promoted_at = 0;
};

TEST_F(Rollbacks, AreHeldUntilTheTimerRunsOut) {
  change("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
  EXPECT_THAT(run(9min), IsEmpty());
  planner->set_activity(Activity::pinned, now);
  EXPECT_THAT(run(5min), IsEmpty());
  planner->set_activity(Activity::following, now);
  EXPECT_THAT(run(1min), ElementsAre("write x"));
  EXPECT_TRUE(planner->view().guard.is_idle());
}

TEST_F(Rollbacks, StayHeldThroughLateEventsButNotThroughNewOnes) {
  for (const char* value : {"v1", "v2", "v3"}) change("x", value);
  promote_b();
  put_on_b("x", "v1", promoted_at - 1);
  EXPECT_THAT(run(2s), IsEmpty());
  put_on_b("x", "v2");
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, EndWhenTheSourceGoesAwayAndBackWhileFrozen) {
  change("x", "v1");
  promote_b();
  put_on_b("x", "other");
  put_on_b("x", "v0");
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, ALateDeletionIsHeldLikeAMissingSource) {
  change("x", "v1");
  promote_b();
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::deleted, {promoted_at - 1});
  EXPECT_THAT(run(1min), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, AValueThatIsToggledBackIsStillHeld) {
  both("x", "v1");
  put_on_b("x", "v0");  // this time the standby's event comes first
  run();
  change("x", "v0");
  change("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, ContentThatWasNeverWrittenCountsToo) {
  put_on_a("x", "v1");
  change("x", "v2");
  put_on_a("x", "v3");
  change("x", "v2");
  for (const char* value : {"v1", "v3"}) {
    put_on_b("x", value);
    EXPECT_EQ(forecast(planner->view(), 1)->rollbacks, 1) << value;
  }
}

TEST_F(Rollbacks, AWorkerThatIsBehindTheStandbyGoesForward) {
  put_on_a("x", "v1");
  put_on_a("x", "v2");
  put_on_b("x", "v1");
  EXPECT_THAT(promote_b(), ElementsAre("write x"));
}

TEST_F(Rollbacks, ADeletionIsStoredBeforeItsPruneOnlyWhileAStandbyHasMissedIt) {
  both("y", "1");
  planner->objects().remove_desired(on_b, entry("y").key, "", Cause::deleted);
  planner->take_hold_changes();
  delete_on_a("y");
  EXPECT_FALSE(planner->take_hold_changes().decided);
  delete_on_a("x");
  EXPECT_TRUE(planner->take_hold_changes().decided);
  EXPECT_EQ(planner->view().guard.memory().traces.size(), 1);
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::deleted);
  run();
  EXPECT_THAT(planner->view().guard.memory().traces, IsEmpty());
}

TEST_F(Rollbacks, PastTheBoundTheDeletionsThatAStandbyHasMissedAreKept) {
  delete_on_a("x");
  for (int number = 0; number < 8000; ++number) {
    put_on_a(std::to_string(number));
    remove(std::to_string(number));
    planner->advance(now);
  }
  std::size_t size = 0;
  for (const auto& [key, trace] : planner->view().guard.memory().traces) size += trace.stored_size();
  EXPECT_THAT(size, testing::AllOf(testing::Le(Evidence::max_traces_size), testing::Gt(200'000)));
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, StatusesThatNeverChangedTakeNoRoomFromOneThatHas) {
  constexpr int statuses = 8000;
  for (int number = 0; number < statuses; ++number) {
    for (const Origin hub : {on_a, on_b}) put(hub, status(number, "old", Mode::edited));
  }
  run();
  for (const int number : {0, statuses - 1}) {
    put(on_a, status(number, "new", Mode::edited));
    put(on_b, status(number, "old", Mode::edit));
  }
  run();
  EXPECT_THAT(promote_b(), IsEmpty());
  EXPECT_EQ(count(State::held), 2);
}

TEST_F(Rollbacks, AStatusIsHeldThoughTheWorkersWatchShowsItOnlyAfterTheSwitch) {
  for (const Origin hub : {on_a, on_b}) put(hub, status(0, "old", Mode::edited));
  run();
  put(on_a, status(0, "new", Mode::edit));
  ASSERT_THAT(run(), ElementsAre("write 0"));
  promote_b();
  put(on_b, status(0, "old", Mode::edit));
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, AStandbyStuckFurtherBackThanTheBoundIsStillHeld) {
  change("x", "first");
  for (std::size_t version = 1; version < Lineage::longest + 1500; ++version) {
    change("x", std::to_string(version));
    if (version == 1100) put_on_b("x", "1100");
  }
  EXPECT_LE(text_at(stored["x"], "metadata", "annotations", "hubtether.io/replaced").size(), 8 * Lineage::longest);
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, StayHeldWhenTheOldHubMirrorsTheNewOne) {
  change("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
  put_on_a("x", "v0");
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, AStandbyThatOnceLeftAContentHasStillMissedItsDeletion) {
  put_on_b("x", "other");
  put_on_b("x", "v0");
  remove("x");
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, EvidenceOutlastsThePruneOfAnInheritedObject) {
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::deleted);
  change("x", "v1");
  promote_b();
  approve_all();
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  put_on_a("x", "v0");
  EXPECT_THAT(promote_a(), IsEmpty());
}

TEST_F(Rollbacks, APruneThatLandsAfterTheSwitchIsNotUndone) {
  const Json before = stored["x"];
  remove("x");
  const Job prune = start_job();
  promote_b();
  planner->finish(prune, {.wrote = true}, now);
  run();
  planner->objects().remove_live(Side::worker, before);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, NorIsOneOfAnObjectThatWasCreatedAfterItsSourceWent) {
  both("y", "1");
  const Json created = stored["y"];
  planner->objects().remove_live(Side::worker, created);
  remove("y");
  run();
  planner->objects().set_live(Side::worker, created);
  const Job prune = start_job();
  promote_b();
  planner->finish(prune, {.wrote = true}, now);
  run();
  planner->objects().remove_live(Side::worker, created);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, AStandbyIsNotAheadOfAnObjectThatWasAdopted) {
  put_on_b("x", "v1");
  planner->objects().remove_live(Side::worker, stored["x"]);
  Json foreign = reparse(entry("x").body);
  foreign["metadata"]["uid"] = "x";
  store("x", foreign);
  planner->objects().set_live(Side::worker, stored["x"]);
  put_on_a("x", "v1");
  rules::Desired adopting = entry("x", "v2");
  adopting.adopt = true;
  put(on_a, std::move(adopting));
  ASSERT_THAT(run(), ElementsAre("write x"));
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, EndWhenAWatchShowsTheSourceReturn) {
  change("x", "v1");
  ASSERT_THAT(promote_b(), IsEmpty());
  rules::Desired again = entry("x", "v0");
  again.edition.edit.stamp.version = promoted_at + 1;
  planner->objects().remove_desired(on_b, again.key, "", Cause::deleted);
  planner->objects().set_desired(on_b.hub, {std::move(again), 0, planner->view().rules[0]}, 0, /*watched=*/true);
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, ALateCreationDoesNotUndoADeletion) {
  put_on_a("y");
  run();
  remove("y");
  ASSERT_THAT(run(2s), ElementsAre("prune y"));
  promote_b();
  put_on_a("y");
  remove("y");
  run();
  put(on_b, "y");
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(Rollbacks, ALaterRuleThatIsListedFirstDoesNotEndTheInheritance) {
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::missing);
  remove("x");
  put(second_rule_on_a, "x", "v1");
  ASSERT_THAT(run(), ElementsAre("write x"));
  planner->caches().set_state(on_b, {});
  put(Origin{1, 1}, "x", "v1");
  promote_b();
  put_on_b("x", "v0", promoted_at - 1);
  planner->caches().set_state(on_b, watching);
  EXPECT_THAT(run(2s), IsEmpty());
}

TEST_F(Rollbacks, AStandbyIsNotAheadOfAnObjectThatWasCreatedAgain) {
  put_on_b("x", "other");
  put_on_b("x", "v0");
  remove("x");
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  change("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, APruneKeepsContentsThatTheStandbyHasPassed) {
  change("x", "v1");
  put_on_b("x", "v1");
  change("x", "v2");
  remove("x");
  ASSERT_THAT(run(2s), ElementsAre("prune x"));
  put_on_b("x", "v0");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AStandbyThatReplaysAnUndoneChangeIsNotAhead) {
  change("x", "bad");
  change("x", "v0");
  put_on_b("x", "bad");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, NorIsOneThatShowsThatOnlyAfterTheSwitch) {
  change("x", "bad");
  change("x", "v0");
  promote_b();
  put_on_b("x", "bad", promoted_at - 2);
  EXPECT_THAT(run(2s), IsEmpty());
  put_on_b("x", "v0", promoted_at - 1);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_TRUE(planner->view().guard.is_idle());
}

TEST_F(Rollbacks, NorOneThatReplaysAnEarlierDeletion) {
  delete_on_a("x");
  change("x", "v1");
  delete_on_a("x");
  planner->objects().remove_desired(on_b, entry("x").key, "", Cause::deleted);
  run();
  put_on_b("x", "v1");
  EXPECT_THAT(promote_b(), IsEmpty());
}

TEST_F(Rollbacks, AHubThatIsRestoredFromABackupIsNoSwitch) {
  change("x", "v1");
  put_on_b("x", "v1");
  promote_b();
  put_on_b("x", "v0", 1);
  EXPECT_THAT(run(), ElementsAre("write x"));
}

TEST_F(Rollbacks, AfterAPinOnlyWhatChangedSinceIsNews) {
  both("y", "v0");
  promote_b();
  planner->set_activity(Activity::pinned, now);
  for (const char* name : {"x", "y"}) put_on_b(name, "v1");
  run();
  put_on_a("y", "other");
  put_on_a("y", "v0");
  planner->follow(0, "a", "w", now, WriteStamp());  // promoted before any of this
  EXPECT_THAT(run(2s), ElementsAre("write y"));
}

TEST_F(Rollbacks, APinThatEndsInASearchIsStillAPin) {
  promote_b();
  planner->set_activity(Activity::pinned, now);
  put_on_b("x", "v1");
  run();
  planner->set_activity(Activity::stopped, now);
  planner->follow(0, "a", "w", now, WriteStamp());
  planner->set_activity(Activity::following, now);
  EXPECT_THAT(run(2s), IsEmpty());
  EXPECT_EQ(count(State::held), 1);
}

TEST_F(Rollbacks, ARevertThatWasSeenBeforeABriefSwitchIsObeyedAfterIt) {
  delete_on_a("x");
  const WriteStamp promoted_again{++writes_on_a, WriteStamp::latest};
  put_on_a("x", "v0");
  planner->follow(1, "b", "w", now, WriteStamp{100, WriteStamp::latest});
  planner->follow(0, "a", "w", now, promoted_again);
  EXPECT_THAT(run(), ElementsAre("write x"));
}

// Contents repeat, and the standby has replayed any prefix of them, at any pace.
TEST_F(Rollbacks, NoPrefixOfTheActivesHistoryIsEverWritten) {
  std::mt19937 random(11);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  std::size_t behind = 0;
  for (int object = 0; object < 200; ++object) {
    const std::string name = std::to_string(object);
    both(name, "first");
    std::vector<std::string> history;
    for (auto left = 1 + random() % 20; left > 0; --left)
      change(name, history.emplace_back(std::to_string(random() % 8)));
    change(name, history.emplace_back("last"));
    const std::size_t replayed = random() % (history.size() + 1);
    for (std::size_t version = 0; version < replayed; ++version) put_on_b(name, history[version]);
    behind += replayed < history.size() ? 1 : 0;
  }
  EXPECT_THAT(promote_b(), IsEmpty());
  EXPECT_EQ(count(State::held), behind);
}

}  // namespace
}  // namespace hubtether::plan
