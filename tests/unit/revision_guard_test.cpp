// Which revision the worker counts as having, when a hub starts afresh at an awkward moment.
#include "planning_fixture.h"

namespace hubtether::plan {
namespace {

class RevisionGuard : public Planning {
 protected:
  using Contents = std::map<std::string, std::string>;  // by object

  void SetUp() override { restart(); }

  // With what is stored. The worker's objects are listed unless `lists` is false.
  void restart(bool lists = true) {
    Planner::Memory memory;
    if (planner) memory = {planner->view().holds.ledger(), JobRuns(), planner->view().guard.memory()};
    const std::size_t hub = planner ? *planner->objects().followed() : 0;
    for (auto& tracker : trackers_) tracker.reset();
    start_rules({rules::bundle("apps", {}), rules::bundle("idle", {})}, {}, std::move(memory), hub);
    list_worker(lists ? watching : CacheState());
    for (const Origin origin : {on_a, on_b}) {
      trackers_.at(origin.hub).emplace(planner->objects(), origin, planner->view().rules[0]);
      render(origin);
    }
  }
  void list_worker(const CacheState& state) {
    planner->caches().set_target({Side::worker, "v1", "ConfigMap"}, {state, true});
  }

  // This revision is now the one that stands there; with 0, none does.
  void ship(Origin origin, Revision revision, Contents contents) {
    standing_.at(origin.hub) = {revision, std::move(contents)};
    render(origin);
    planner->advance(now);
  }
  void ship_to_both(Revision revision, const Contents& contents) {
    for (const Origin origin : {on_b, on_a}) ship(origin, revision, contents);
  }
  void install(Revision revision, const Contents& contents) {
    ship_to_both(revision, contents);
    run(2s);
    ASSERT_EQ(on_worker(), contents);
  }

  void switch_to_b() { planner->follow(1, "b", "w", now); }
  Contents on_worker() const {
    Contents contents;
    for (const auto& [name, object] : stored) contents[name] = text_at(object, "data", "k");
    return contents;
  }
  Contents at_rest() {
    run(3s);
    return on_worker();
  }

 private:
  void render(Origin origin) {
    const auto& [revision, contents] = standing_.at(origin.hub);
    rules::SourceResults sources;
    for (const auto& [name, content] : contents) {
      const Json manifest{
          {"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", {{"name", name}}}, {"data", {{"k", content}}}};
      rules::SourceResult& shop = sources["shop"];
      shop.objects.emplace_back(rules::own(Side::worker, manifest, "shop")).revision = revision;
      shop.release.revision = revision;
      shop.version = shop.uid = std::to_string(revision);
    }
    SourceTracker& tracker = *trackers_.at(origin.hub);
    tracker.update(1, tracker.hasher().hash(std::move(sources)), {});
    tracker.withdraw();
    if (auto releases = tracker.take_new_releases()) planner->caches().set_releases(origin, std::move(*releases));
  }

  std::array<std::pair<Revision, Contents>, 2> standing_;  // by hub
  std::array<std::optional<SourceTracker>, 2> trackers_;
};

TEST_F(RevisionGuard, AStandbyIsBehindByALowerRevisionOfTheSameObjectsAndNeverByAHigherOne) {
  install(1, {{"x", "1"}});
  ship(on_a, 2, {{"x", "1"}});
  run(1s);
  EXPECT_THAT(forecast(planner->view(), 1).value().first_lacking, ElementsAre("revision 2 of shop"));
  ship(on_b, 3, {{"y", "1"}});
  const report::Forecast ahead = forecast(planner->view(), 1).value();
  EXPECT_EQ(std::tuple(ahead.changes, ahead.lacks, ahead.rollbacks), std::tuple(2U, 0U, 0U));
}

TEST_F(RevisionGuard, AWriteRenderedFromEarlierLabelsOrValuesIsNotSent) {
  ship(on_a, 1, {{"x", "1"}});
  const Job job = start_job();
  EXPECT_TRUE(planner->still_wanted(job, false));
  planner->attributes_changed();
  EXPECT_FALSE(planner->still_wanted(job, false));
}

TEST_F(RevisionGuard, ARevisionThatWasTakenButNotWrittenIsStillHigherAfterARestart) {
  install(1, {{"changed", "old"}, {"deleted", "old"}});
  install(2, {{"changed", "new"}, {"added", "new"}});
  ship_to_both(3, {{"changed", "old"}, {"deleted", "old"}});
  restart();
  switch_to_b();
  EXPECT_EQ(at_rest(), (Contents{{"changed", "old"}, {"deleted", "old"}}));
  EXPECT_THAT(planner->view().guard.memory().outdated, IsEmpty());
}

TEST_F(RevisionGuard, ARevisionThatWasNotWrittenIsStillHigherAfterAHubWithALowerOne) {
  install(1, {{"x", "old"}});
  install(2, {{"x", "new"}});
  ship(on_a, 3, {{"x", "old"}});
  switch_to_b();
  planner->advance(now);
  restart();
  ASSERT_EQ(at_rest(), (Contents{{"x", "new"}}));
  planner->follow(0, "a", "w", now);
  EXPECT_EQ(at_rest(), (Contents{{"x", "old"}}));
}

TEST_F(RevisionGuard, ARevisionIsNotTakenBeforeTheWorkersObjectsAreKnown) {
  install(1, {{"x", "1"}, {"dropped", "1"}});
  restart(false);
  ship_to_both(2, {{"x", "1"}});
  switch_to_b();
  list_worker(watching);
  EXPECT_EQ(at_rest(), (Contents{{"x", "1"}}));
}

TEST_F(RevisionGuard, AValueThatTheStandbyMissedIsHeldThoughTheObjectsMarkIsLower) {
  install(1, {{"x", "small"}, {"y", "1"}});
  ship(on_a, 1, {{"x", "large"}, {"y", "1"}});
  run(2s);
  ship(on_a, 2, {{"x", "large"}, {"y", "2"}});
  ship(on_b, 2, {{"x", "small"}, {"y", "2"}});
  restart();
  switch_to_b();
  EXPECT_EQ(at_rest(), (Contents{{"x", "large"}, {"y", "2"}}));
}

TEST_F(RevisionGuard, ANumberThatWasWithdrawnIsHigherAgainThoughAnObjectsMarkHasIt) {
  install(1, {{"x", "first"}});
  install(3, {{"x", "second"}});
  install(2, {{"x", "second"}});
  ship(on_b, 3, {{"x", "first"}});
  switch_to_b();
  EXPECT_EQ(at_rest(), (Contents{{"x", "first"}}));
}

TEST_F(RevisionGuard, ALowerRevisionCountsOnlyOnceItIsProven) {
  install(5, {{"x", "new"}});
  proving_rules.clear();
  ship(on_a, 4, {{"x", "old"}});
  EXPECT_EQ(at_rest(), (Contents{{"x", "new"}}));
  planner->restored(0, now);
  proving_rules = {0, 1};
  EXPECT_EQ(at_rest(), (Contents{{"x", "new"}}));
  EXPECT_EQ(count(State::held), 1);

  install(5, {{"x", "new"}});
  install(4, {{"x", "old"}});
}

TEST_F(RevisionGuard, AHubWithoutTheApplicationHasNotCaughtUpWhileTheWorkerHasIt) {
  install(5, {{"x", "new"}});
  ship(on_b, 4, {{"x", "new"}});
  switch_to_b();
  run(2s);
  ship(on_b, 0, {});
  run(2s);
  ship(on_b, 2, {{"x", "old"}});
  EXPECT_EQ(at_rest(), (Contents{{"x", "new"}}));
}

TEST_F(RevisionGuard, AHigherRevisionInAStaleCopyIsNoCatchingUp) {
  ship(on_a, 1, {{"x", "1"}});
  run(2s);
  ship(on_b, 3, {{"y", "3"}});
  proving_rules.clear();
  switch_to_b();
  planner->advance(now);
  ship(on_b, 0, {});
  proving_rules = {0, 1};
  EXPECT_THAT(run(11min), IsEmpty());
  EXPECT_EQ(on_worker(), (Contents{{"x", "1"}}));
}

TEST_F(RevisionGuard, AHigherRevisionInAStaleCopyIsNotTaken) {
  install(1, {{"x", "1"}});
  ship(on_b, 3, {{"x", "3"}});
  proving_rules.clear();
  switch_to_b();
  EXPECT_EQ(at_rest(), (Contents{{"x", "1"}}));
  ship(on_b, 2, {{"x", "2"}});
  proving_rules = {0, 1};
  EXPECT_EQ(at_rest(), (Contents{{"x", "2"}}));
}

TEST_F(RevisionGuard, AnApprovalDoesNotCoverWhatALowerRevisionHasYetToRender) {
  install(2, {{"x", "new"}, {"y", "new"}});
  ship(on_b, 1, {{"x", "new"}});
  const auto set_obstacle = [&](const std::string& why) {
    planner->caches().set_releases(on_b, {{source_id("shop"), {{.revision = 1, .obstacle = why}, "shop"}}});
  };
  set_obstacle("a value is not set");
  switch_to_b();
  run(2s);
  ASSERT_EQ(approve_all(), 1);
  proving_rules.clear();
  run(2s);
  proving_rules = {0, 1};
  ship(on_b, 1, {{"x", "old"}});
  set_obstacle("");
  EXPECT_EQ(at_rest().at("x"), "new");
}

TEST_F(RevisionGuard, ARevisionThatOnlyAFrozenHubShowedIsNotTheWorkers) {
  install(1, {{"x", "old"}});
  ship(on_a, 2, {{"x", "new"}});
  run(2s);
  planner->set_activity(Activity::stopped, now);
  ship(on_a, 4, {{"x", "new"}});
  ship(on_b, 3, {{"x", "old"}});
  switch_to_b();
  planner->set_activity(Activity::following, now);
  EXPECT_EQ(at_rest(), (Contents{{"x", "old"}}));
}

TEST_F(RevisionGuard, TheSecondRevisionIsHigherThanTheFirstThatTheWorkerGot) {
  planner->set_activity(Activity::stopped, now);
  for (const Revision revision : {1, 2}) ship(on_a, revision, {{revision == 1 ? "x" : "y", "1"}});
  ship(on_b, 1, {{"x", "1"}});
  switch_to_b();
  planner->set_activity(Activity::following, now);
  ASSERT_THAT(at_rest(), IsEmpty());
  ship(on_b, 3, {{"x", "1"}, {"y", "1"}});
  EXPECT_EQ(at_rest(), (Contents{{"x", "1"}, {"y", "1"}}));
}

}  // namespace
}  // namespace hubtether::plan
