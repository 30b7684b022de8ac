// The decisions of `fleet apply`, `rollback` and `delete`.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "hubtether/core/gzip.h"
#include "hubtether/core/marks.h"
#include "hubtether/daemon/app_clock.h"
#include "hubtether/fleet/package.h"
#include "hubtether/fleet/stage_gate.h"

namespace hubtether::fleet {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::IsEmpty, testing::StartsWith;
using Names = std::vector<std::string>;

FleetFile fleet_with(const std::string& rules) {
  return FleetFile::parse("fleet.yaml",
                          "cluster: {apiVersion: v1, kind: ConfigMap, namespace: fleet}\n"
                          "hubs: [{name: a, endpoint: 'https://a.test'}, {name: b, endpoint: 'https://b.test'}]\n"
                          "sync: " +
                              rules)
      .value();
}

// Ten workers, of which w0 is the canary, and w0 to w4 are in the east.
class Rollouts : public testing::Test {
 protected:
  static constexpr WallTime today{1'000'000};

  Rollouts() {
    for (int index = 0; index < 10; ++index) {
      const std::string name = fmt::format("w{}", index);
      for (const std::size_t hub : {0, 1})
        describe(name, hub, {{"ring", index == 0 ? "canary" : "main"}, {"zone", index < 5 ? "east" : "west"}});
      hear(name, {});
    }
    use_rule(0);
  }

  void use_rule(std::size_t index) {
    rule = BundleRule::all_in(file).at(index);
    fleet.clear();
    for (const auto& [name, member] : roster.members())
      fleet.push_back(Recipient::of(name, roster, rule, file.common().election_settings()));
  }

  void describe(const std::string& worker, std::size_t hub, const Labels& labels, const Labels& annotations = {}) {
    roster.take_record(
        hub,
        {{"metadata", {{"name", worker}, {"namespace", "fleet"}, {"labels", labels}, {"annotations", annotations}}}});
  }

  void hear(const std::string& worker, const std::vector<AppStatus>& apps, bool stopped = false) {
    Json lease =
        hub::report_lease(worker, {.phase = "Following", .active = "a", .stopped = stopped, .apps = apps}, today);
    lease["metadata"]["namespace"] = "fleet";
    roster.take_lease(lease, today);
  }
  static AppStatus shop(Revision revision, const char* state = AppStatus::healthy, std::uint64_t seconds = 30) {
    return {"shop", "apps", revision, revision, state, "", seconds};
  }

  RolloutPlan plan(const std::string& content, const Names& stages = {}, const std::string& selector = "") {
    RolloutPlan planned{.app = "shop", .audience = Audience::of(selector, fleet)};
    std::vector<StageOption> options;
    for (const std::string& stage : stages) options.push_back(StageOption::parse(stage).value());
    choose_revision(planned, content, history, rule, fleet);
    EXPECT_TRUE(plan_stages(planned, options, history));
    return planned;
  }

  void store(const RolloutPlan& planned, std::size_t stage, const std::string& content, Labels annotations = {}) {
    annotations.insert({{marks::app, "shop"},
                        {marks::revision, std::to_string(planned.revision)},
                        {marks::digest, content},
                        {marks::target, planned.audience.selector}});
    for (const auto& [ns, selector] : copies_at(planned, stage, history, rule, fleet)) {
      annotations[marks::workers] = selector;
      const Labels labels{{marks::bundle_label, ""}, {marks::revision_of_label, "shop"}};
      history.add(StoredBundle::read(0, {{"metadata",
                                          {{"name", fmt::format("shop.v{}", planned.revision)},
                                           {"namespace", ns},
                                           {"labels", labels},
                                           {"annotations", annotations}}}}));
    }
    History::Tidying tidying = history.tidying(0, fleet);
    for (StoredBundle& bundle : tidying.retire) {
      bundle.is_live = false;
      history.add(bundle);
    }
    for (const StoredBundle& bundle : tidying.erase) history.remove(bundle);
  }

  // Only its first stage, if it has several.
  Revision ship(const std::string& content, const Names& stages = {}, const std::string& selector = "") {
    const RolloutPlan planned = plan(content, stages, selector);
    store(planned, 0, content);
    return planned.revision;
  }

  std::string standing() const {
    Names revisions;
    for (const Recipient& worker : fleet) {
      const StoredBundle* bundle = history.standing_for(worker);
      revisions.push_back(bundle != nullptr ? std::to_string(bundle->revision) : "-");
    }
    return join(revisions, "");
  }

  std::vector<Revision> live() const {
    std::vector<Revision> revisions;
    for (const StoredBundle& bundle : history.in("bundles")) {
      if (bundle.is_live) revisions.push_back(bundle.revision);
    }
    return revisions;
  }

  static Names stages_of(const RolloutPlan& planned) {
    Names stages;
    for (const Stage& stage : planned.stages) stages.push_back(join(names_of(stage.workers), " "));
    return stages;
  }

  // The source's revision, and for whom.
  std::string rollback(std::optional<Revision> to = {}, const std::optional<Audience>& chosen = {}) const {
    const auto found = plan_rollback(history, fleet, to, chosen);
    if (!found) return found.error().message;
    return fmt::format("{} for {}{}{}", found->source.revision, found->audience.selector,
                       found->others.empty() ? "" : ", then ", join(names_of(found->others), " "));
  }

  const FleetFile file = fleet_with(
      "[{name: apps, bundle: {namespace: bundles, namespaces: ['x-${worker}', default]}},"
      " {name: own, bundle: {kind: Secret, namespace: 'fleet-${worker}', labelSelector: 'team in "
      "(x),for=${worker}'}}]");
  Roster roster{file};
  BundleRule rule;
  std::vector<Recipient> fleet;
  History history;
};

TEST_F(Rollouts, TheRuleIsTheSharedOneUnlessAnotherIsNamedOrHasTheApplication) {
  const std::vector<BundleRule> rules = BundleRule::all_in(file);
  EXPECT_EQ(choose_rule(rules, "", {})->name(), "apps");
  EXPECT_EQ(choose_rule(rules, "", {"own"})->name(), "own");
  EXPECT_EQ(choose_rule(rules, "own", {"apps"})->name(), "own");
  EXPECT_EQ(choose_rule({rules[1]}, "", {})->name(), "own");
  EXPECT_FALSE(choose_rule(rules, "", {"apps", "own"}) || choose_rule(rules, "none", {}) || choose_rule({}, "", {}));
  for (const std::size_t index : {0, 1})
    EXPECT_EQ(rules[index].options_for("yx-1"), file.config_for("yx-1")->sync[index].bundle);
  EXPECT_EQ(rules[1].labels_for("w1").value(), (Labels{{"for", "w1"}, {"team", "x"}, {marks::bundle_label, "true"}}));
  EXPECT_FALSE(
      BundleRule::all_in(fleet_with("[{name: a, bundle: {labelSelector: 'for=${worker}'}}]"))[0].labels_for("w1"));
}

TEST_F(Rollouts, APercentageCountsEarlierStagesAndAddsAtLeastOneThatIsNotSilent) {
  EXPECT_THAT(stages_of(plan("v1", {"25%", "50%"})), ElementsAre("w0 w1 w2", "w3 w4", "w5 w6 w7 w8 w9"));
  EXPECT_THAT(stages_of(plan("v1", {"100%", "ring=canary"}, "zone=east")), ElementsAre("w0 w1 w2 w3 w4"));
  hear("w1", {}, true);
  EXPECT_THAT(stages_of(plan("v1", {"ring=canary", "10%"}, "zone=east")), ElementsAre("w0", "w2", "w1 w3 w4"));
  EXPECT_THAT(stages_of(plan("v1", {"40%", "80%"}, "zone=east")), ElementsAre("w0 w2", "w1 w3 w4"));
  RolloutPlan western = plan("v1", {}, "zone=west");
  EXPECT_THAT(plan_stages(western, {*StageOption::parse("ring=canary")}, history).error().message,
              HasSubstr("selects none"));
  for (const char* bad : {"", " ", "0%", "101%", "1.5%", "%", "ring canary"})
    EXPECT_FALSE(StageOption::parse(bad)) << bad;
}

TEST_F(Rollouts, TheSameInputGoesOnWithItsRevisionAtItsStage) {
  EXPECT_EQ(ship("v1"), 1U);
  EXPECT_EQ(ship("v1", {"10%"}), 1U);
  EXPECT_EQ(history.in("bundles").at(0).workers, "");
  hear("w1", {}, true);
  const Names stages{"ring=canary", "20%"};
  store(plan("v2", stages), 1, "v2");
  EXPECT_EQ(standing(), "2121111111");
  hear("w1", {});
  const RolloutPlan again = plan("v2", stages);
  EXPECT_EQ(std::tuple(again.revision, again.is_new, again.first_stage), std::tuple(2U, false, 1U));
  EXPECT_THAT(names_of(again.stages[1].workers), ElementsAre("w2"));
  EXPECT_EQ(ship("v1"), 3U);
}

TEST_F(Rollouts, ANumberIsAboveAllThatWorkersReportWithinReason) {
  ship("v1");
  hear("w3", {shop(4, AppStatus::deleted), {"other", "apps", 70}, {"shop", "own", 80}});
  hear("w4", {shop(rules::max_revision)});
  EXPECT_EQ(ship("v1"), 5U);
}

TEST_F(Rollouts, NoWorkerEverGoesDownOrGetsWhatWasNotMeantForIt) {
  const Names selectors{"", "zone=east", "zone=west", "ring=main", selector_naming({"w1", "w7"})};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  for (int round = 0; round < 400; ++round) {
    if (round % 40 == 0) history = {};
    use_rule(round / 40 % 2);
    const std::string content = std::to_string(random() % 2);
    const RolloutPlan planned = plan(content, {"10%", "50%"}, selectors[random() % selectors.size()]);
    const std::size_t stage = random() % planned.stages.size();
    const auto revision_on = [&](const Recipient& worker) {
      return history.standing_for(worker) != nullptr ? history.standing_for(worker)->revision : 0;
    };
    std::vector<Revision> expected;
    expected.reserve(fleet.size());
    for (const Recipient& worker : fleet)
      expected.push_back(std::ranges::count(planned.workers_up_to(stage), &worker) > 0 ? planned.revision
                                                                                       : revision_on(worker));
    store(planned, stage, content);
    for (std::size_t index = 0; index < fleet.size(); ++index)
      ASSERT_EQ(revision_on(fleet[index]), expected[index]) << round;
  }
}

TEST_F(Rollouts, ARevisionStaysLiveForAsLongAsItCanApplyAndTenAreKept) {
  ship("v1");
  ship("v2", {}, "zone=west");
  for (int attempt = 3; attempt < 15; ++attempt) ship(std::to_string(attempt), {"ring=canary"});
  EXPECT_THAT(live(), ElementsAre(14, 2, 1));
  EXPECT_EQ(history.revisions().size(), 12U);
  ship("v3", {}, "zone=east");
  EXPECT_THAT(live(), ElementsAre(15, 2, 1));  // a worker may yet be enrolled in another zone
  ship("v4");
  EXPECT_THAT(live(), ElementsAre(16));
  EXPECT_EQ(history.revisions().size(), 10U);
  store(plan("gone"), 0, "gone", {{marks::deleted, "true"}});
  EXPECT_EQ(history.revisions().size(), 1U);
}

TEST_F(Rollouts, ARollbackGivesWorkersOnlyWhatTheyHad) {
  EXPECT_THAT(rollback(), HasSubstr("no hub has"));
  ship("v1");
  EXPECT_THAT(rollback(), HasSubstr("no revision before 1"));
  ship("broken", {"ring=canary"});
  EXPECT_EQ(rollback(), "1 for ");
  ship("also broken", {"30%"});
  EXPECT_EQ(rollback(), "1 for hubtether.io/worker notin (w0), then w0");
  EXPECT_EQ(rollback({}, Audience::of("ring=canary", fleet)), "2 for ring=canary");
  EXPECT_EQ(rollback(2), "2 for ");
  ship("east", {}, "zone=east");
  ship("west", {}, "zone=west");
  EXPECT_EQ(rollback(), "1 for zone=west");
  ship("v2", {"ring=canary"});
  EXPECT_EQ(rollback(), "4 for hubtether.io/worker in (w0)");
  ship("main", {}, "ring=main");
  ship("v3");
  EXPECT_EQ(rollback(), "7 for hubtether.io/worker notin (w0), then w0");
  EXPECT_THAT(rollback(9), HasSubstr("revision 9"));
}

TEST_F(Rollouts, ARollbackIsForAllWorkersOfARevisionThatSeveralCommandsHaveShipped) {
  use_rule(1);
  for (const char* content : {"v1", "v2"}) {
    for (const char* worker : {"w1", "w2"}) ship(content, {}, selector_naming({worker}));
  }
  for (const auto to : {std::optional<Revision>(), std::optional<Revision>(1)})
    EXPECT_EQ(rollback(to), "1 for hubtether.io/worker in (w1,w2)");
}

TEST_F(Rollouts, AnUnfinishedRollbackIsNotUndoneByRunningItAgain) {
  ship("v1");
  ship("v2");
  store(plan("v1"), 0, "v1", {{marks::rollback_to, "1"}, {marks::unfinished, "true"}});
  EXPECT_EQ(rollback(), "3 for ");
  store(plan("v1"), 0, "v1", {{marks::rollback_to, "1"}});
  EXPECT_EQ(rollback(), "2 for ");
}

TEST_F(Rollouts, AStagePassesOnTheWorkersWordThatThisRevisionHasStayedHealthy) {
  const RolloutPlan planned = plan("v2", {"ring=canary", "30%"});
  StageGate gate({"apps", "shop", 2}, 30s);
  MonoTime now;
  const auto passes = [&](std::size_t stage) { return gate.judge(planned, stage, now += 40s).has_passed; };
  for (const AppStatus& other :
       {shop(1), shop(3), shop(2, AppStatus::pending), shop(2, AppStatus::healthy, 29),
        AppStatus{"shop", "apps", 1, 2, "healthy", "", 30}, AppStatus{"shop", "apps", 2, 1, "healthy", "", 30},
        AppStatus{"shop", "own", 2, 2, "healthy", "", 30}}) {
    hear("w0", {other});
    EXPECT_FALSE(passes(0) || passes(0));
  }
  hear("w0", {shop(2)});
  EXPECT_TRUE(passes(0));

  for (const char* silent : {"w1", "w2"}) hear(silent, {shop(2)}, true);
  EXPECT_FALSE(passes(1));
  hear("w2", {shop(2)});
  EXPECT_TRUE(passes(1));
  hear("w0", {shop(2, AppStatus::unhealthy)});
  EXPECT_FALSE(passes(1));
  roster.age_reports(today + 121s);
  EXPECT_EQ(gate.judge(planned, 1, now).silent.size(), 3U);
}

TEST(AppClock, CountsUnbrokenHealthOfOneRevisionAndIsNewsAtEachDoubling) {
  daemon::AppClock clock;
  const auto look = [&](Duration time, Revision revision, const char* state = AppStatus::healthy) {
    hub::WorkerReport report{.apps = {{{"shop", "apps", revision, revision, state}}}};
    clock.note(*report.apps, MonoTime() + time);
    return report;
  };
  std::vector<int> news;
  for (int second = 1; second < 300; ++second) {
    const hub::WorkerReport before = look((second - 1) * 1s, 1);
    if (look(second * 1s, 1).essence() != before.essence()) news.push_back(second);
  }
  EXPECT_THAT(news, ElementsAre(1, 2, 4, 8, 16, 32, 64));
  EXPECT_EQ(look(300s, 2).apps->at(0).healthy_seconds, 0U);
  EXPECT_EQ(look(305s, 2, AppStatus::unhealthy).apps->at(0).healthy_seconds, std::nullopt);
  EXPECT_EQ(clock.arriving_since(), std::nullopt);
  EXPECT_EQ(look(310s, 2).apps->at(0).healthy_seconds, 0U);
  look(320s, 3, AppStatus::pending);
  EXPECT_EQ(clock.arriving_since(), MonoTime() + 320s);
}

TEST_F(Rollouts, TheSameManifestsAreTheSamePackageHoweverTheyWereSaved) {
  const std::string a = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n",
                    b = R"({"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "b"}})";
  const auto digest = [](const std::vector<InputFile>& files) { return Package::of_files(files).value().digest(); };
  const std::string both = digest({{"stdin", a + "---\n" + b}});
  EXPECT_EQ(digest({{"z/é a.yaml", "\xEF\xBB\xBF# note\r\n" + a}, {"a/é a.yaml.gz", gzip(b)}}), both);
  EXPECT_NE(digest({{"stdin", a}}), both);
  EXPECT_EQ(Package::of_stored(Package::of_files({{"a", a}, {"b", b}})->bundle("Secret"))->digest(), both);
  EXPECT_THAT(Package::of_files({{"a", a}, {"dir/b: c.yaml", a + "---\nkind: [\n"}}).error().message,
              StartsWith("dir/b: c.yaml:"));
  EXPECT_THAT(Package::of_files({{"a", a}, {"stdin", ""}}).error().message, StartsWith("stdin: it has no manifest"));

  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat
  std::string noise(1'100'000, '\0');
  std::ranges::generate(noise, [&] { return static_cast<char>(random()); });
  EXPECT_THAT(Package::of_files({{"a", a + "# " + base64_encode(noise)}}).error().message, HasSubstr("holds 1 MiB"));
}

TEST_F(Rollouts, AMistakeNamesItsWorkersAndAHubThatAloneLacksAValue) {
  const Labels values{{"values.hubtether.io/site", "x"}};
  for (const Recipient& worker : fleet) {
    for (const std::size_t hub : {0, 1}) {
      if (worker.name != "w3" && (worker.name != "w4" || hub == 0)) describe(worker.name, hub, {}, values);
    }
  }
  const auto mistakes = [&](const std::string& metadata) {
    return Package::of_files({{"a.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n  " + metadata}})
        ->mistakes_for(Audience::of("", fleet).workers, rule, file.common());
  };
  EXPECT_THAT(mistakes("uid: ${hubtether.values.site}"),
              ElementsAre("a.yaml:1: the value site is not set (for w3, w4 on b)"));
  EXPECT_THAT(mistakes("namespace: x-${hubtether.worker}"), IsEmpty());
  EXPECT_EQ(mistakes("namespace: x-w1").size(), 9U);
}

}  // namespace
}  // namespace hubtether::fleet
