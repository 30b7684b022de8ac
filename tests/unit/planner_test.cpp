// The planner and the gate on a virtual clock, against a worker that stores whatever it is sent.
#include "hubtether/plan/planner.h"

#include <gmock/gmock.h>

#include "hubtether/rules/catalog.h"
#include "hubtether/rules/objects.h"
#include "hubtether/plan/throttle.h"

namespace hubtether::plan {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr FeedId on_a{0, 0}, on_b{1, 0}, second_rule_on_a{0, 1};
const Freshness whole{Freshness::State::current};

Json fields_of(const Json& value) {
  Json fields = Json::object();
  for (const auto& [key, inner] : members(value)) fields["f:" + key] = fields_of(inner);
  return fields;
}

class Planning : public testing::Test {
 protected:
  void start(const std::string& kind = "ConfigMap", Pruner::Settings settings = {}, Ledger ledger = {}) {
    kind_ = kind;
    rules_ = {rules::mirror("first", {"v1", kind, "", "hub", "apps"}),
              rules::mirror("second", {"v1", kind, "", "hub", "apps"})};
    planner.emplace(rules_, 2, Pruner(settings, 2, std::move(ledger)), "agent", gate);
    planner->follow(0, "a", "w", now);
    planner->run_timers(true, now);
    for (const FeedId feed : {on_a, on_b, second_rule_on_a, FeedId{1, 1}}) planner->set_feed(feed, whole, {}, now);
    for (const auto& [name, object] : stored) planner->observe(Side::worker, object, now);
    planner->set_target(rules_[0].targets[0], true, whole, now);
  }

  rules::Desired entry(const std::string& name, const std::string& value = "1") const {
    return rules::own(Side::worker,
                      {{"apiVersion", "v1"},
                       {"kind", kind_},
                       {"metadata", {{"name", name}, {"namespace", "apps"}}},
                       {"data", {{"k", value}}}},
                      "");
  }

  void put(FeedId feed, const std::string& name, const std::string& value = "1") {
    planner->offer(feed, entry(name, value), now);
  }
  void remove(const std::string& name, Departure how = Departure::deleted) {
    planner->withdraw(on_a, entry(name).key, "", how, now);
  }

  void fill(int count) {
    for (int i = 0; i < count; ++i) put(on_a, std::to_string(i));
    ASSERT_EQ(run().size(), count);
  }

  void store(const std::string& name, Json object) {
    object["metadata"]["resourceVersion"] = std::to_string(++version_);
    stored[name] = std::move(object);
  }

  // Lets time pass, and returns what was done.
  std::vector<std::string> run(Duration time = 0s) {
    std::vector<std::string> done;
    for (const MonoTime end = now + time; now <= end; now += 100ms) {
      planner->advance(now);
      while (const auto job = planner->next_job()) done.push_back(carry_out(*job));
    }
    return done;
  }

  std::size_t count(State state, std::size_t rule = 0) const { return planner->report(now)[rule].count(state); }

  Gate gate{2};
  std::optional<Planner> planner;
  std::map<std::string, Json> stored;
  MonoTime now = MonoTime{} + 1h;

 private:
  std::string carry_out(const Job& job) {
    const std::string& name = job.key.name;
    if (job.action == Action::prune) {
      planner->finish(job, {.wrote = true}, now);
      store(name, stored[name]);
      planner->observe_deletion(Side::worker, stored.extract(name).mapped(), now);
      return "prune " + name;
    }
    Json object = stored[name];
    if (job.action == Action::release) {
      object.merge_patch(unmarking(Side::worker));
    } else {
      object = marked(*job.wanted, rules_[job.rule].name, planner->owner());
      object["metadata"]["managedFields"] = {
          {{"manager", "hubtether"}, {"operation", "Apply"}, {"fieldsV1", fields_of(object)}}};
      object["metadata"]["uid"] = name;
    }
    store(name, object);
    planner->finish(job, {.object = stored[name], .wrote = true}, now);
    return (job.action == Action::release ? "release " : "write ") + name;
  }

  std::string kind_;
  std::vector<rules::Rule> rules_;
  int version_ = 1;
};

TEST_F(Planning, ASwitchWritesOnlyWhatDiffers) {
  start();
  for (const FeedId feed : {on_a, on_b}) put(feed, "same");
  put(on_a, "other", "a");
  put(on_b, "other", "b");
  run();
  EXPECT_EQ(planner->count_changes_under(1), 1);
  planner->follow(1, "b", "w", now);
  EXPECT_THAT(run(30s), ElementsAre("write other"));
}

TEST(Loading, IsNotOverBetweenARulesListAndTheListOfItsTargets) {
  const std::vector rules{rules::mirror("only", {"v1", "ConfigMap", "", "hub", "apps"})};
  Gate gate(1);
  Planner planner(rules, 1, Pruner({}, 1, {}), "agent", gate);
  planner.follow(0, "a", "w", {});
  planner.set_feed(on_a, whole, {}, {});
  EXPECT_FALSE(planner.loaded(Planner::Lists::current_or_failed));
  planner.set_target(rules[0].targets[0], true, {}, {});
  EXPECT_FALSE(planner.loaded(Planner::Lists::current_or_failed));
  planner.set_target(rules[0].targets[0], true, whole, {});
  EXPECT_TRUE(planner.loaded(Planner::Lists::current_or_failed));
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
  start("ConfigMap", {.hold = 10s});
  fill(2);
  remove("0", Departure::missing);
  EXPECT_THAT(run(6s), IsEmpty());
  planner->run_timers(false, now);
  EXPECT_THAT(run(20s), IsEmpty());
  start("ConfigMap", {.hold = 10s}, planner->pruner().ledger());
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
  remove("0", Departure::missing);
  EXPECT_THAT(run(11min), IsEmpty()) << "all of the rule's objects are merely missing";
  EXPECT_EQ(planner->approve_prunes(now), 1);
  EXPECT_THAT(run(), ElementsAre("prune 0"));
  fill(1);
  remove("0", Departure::missing);
  EXPECT_THAT(run(11min), IsEmpty());
}

TEST_F(Planning, AHundredPercentTurnsTheMassHoldOff) {
  start("ConfigMap", {.hold = 1s, .max_percent = 100});
  fill(20);
  planner->follow(1, "b", "w", now);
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
  planner->set_feed(second_rule_on_a, {Freshness::State::failed, "403"}, {}, now);
  remove("0");
  EXPECT_THAT(run(11min), IsEmpty());
  put(second_rule_on_a, "0");
  planner->set_feed(second_rule_on_a, whole, {}, now);
  EXPECT_THAT(run(5s), ElementsAre("write 0"));
}

TEST_F(Planning, AReleaseOutlastsASwitch) {
  start("ConfigMap", {.hold = 1s});
  fill(2);
  put(on_b, "1");
  remove("0", Departure::released);
  planner->follow(1, "b", "w", now);
  EXPECT_THAT(run(5s), ElementsAre("release 0"));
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
  start("ConfigMap", {.hold = 0s, .max_percent = 100});
  fill(1);
  Json copy = stored["0"];
  copy["metadata"]["name"] = copy["metadata"]["uid"] = "copy";
  planner->observe(Side::worker, copy, now);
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
    planner->observe(Side::worker, stored["0"], now);
    repairs += run().size();
  }
  EXPECT_THAT(repairs, testing::AllOf(testing::Gt(5), testing::Lt(15)));
  EXPECT_EQ(planner->report(now)[0].fights, 1);
  run(26s);  // the last repair, and the wait that shows that no other is needed
  EXPECT_EQ(count(State::synced), 1);
}

TEST_F(Planning, ASourceThatWinsByAnothersDepartureNeedsANewFence) {
  start();
  put(second_rule_on_a, "x", "second");
  put(on_a, "x", "first");
  run();
  const Sequence read_started = gate.next_sequence();
  remove("x");
  EXPECT_GT(planner->next_job().value().ticket.received, read_started);
}

TEST_F(Planning, ASourceThatWasRelocatingIsReleasedEvenIfMerelyMissing) {
  start("ConfigMap", {.hold = 1s});
  fill(2);
  rules::Desired relocating = entry("0");
  relocating.mode = Mode::frozen;
  planner->offer(on_a, relocating, now);
  planner->believe_deletions(false, now);
  remove("0", Departure::missing);
  EXPECT_THAT(run(5s), ElementsAre("release 0"));
}

TEST_F(Planning, AHeldObjectIsKeptByRemovingItsMarks) {
  start("ConfigMap", {.hold = 5s});
  fill(2);
  remove("0", Departure::missing);
  run(1s);
  stored["0"].merge_patch(unmarking(Side::worker));
  store("0", stored["0"]);
  planner->observe(Side::worker, stored["0"], now);
  EXPECT_THAT(run(10s), IsEmpty());
}

TEST_F(Planning, AllMissingIsAMassEvenBesideARelease) {
  start("ConfigMap", {.hold = 0s});
  fill(2);
  remove("0", Departure::released);
  remove("1", Departure::missing);
  EXPECT_THAT(run(5s), ElementsAre("release 0"));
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
  const FenceToken ticket{0, gate.next_sequence()};
  gate.record_read(0, earlier_read);
  gate.record_read(1, gate.next_sequence());
  EXPECT_EQ(gate.admit(ticket, now), Gate::Answer::needs_read);
  gate.record_read(0, gate.next_sequence());
  EXPECT_EQ(gate.admit(ticket, now), Gate::Answer::pass);

  EXPECT_EQ(gate.admit(ticket, now + 1s), Gate::Answer::shut) << "the Lease has run out";
  EXPECT_EQ(gate.admit({1, 0}, now), Gate::Answer::shut) << "another hub's change";
  gate.record_changed(0);
  EXPECT_EQ(gate.admit(ticket, now), Gate::Answer::needs_read);
  gate.set_state_stored(false);
  EXPECT_EQ(gate.admit(ticket, now), Gate::Answer::shut);
}

}  // namespace
}  // namespace hubtether::plan
