#include <gmock/gmock.h>

#include "hubtether/core/marks.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/fleet/enrollment.h"
#include "hubtether/hub/reporter.h"

namespace hubtether::fleet {
namespace {

using testing::ElementsAre, testing::HasSubstr, testing::IsEmpty;
using Forecast = hub::WorkerReport::Forecast;

class Fleets : public testing::Test {
 protected:
  static constexpr WallTime now{1'000'000};

  hub::WorkerReport following(const std::string& active) const {
    hub::WorkerReport report{.phase = "Following", .active = active, .elected = active};
    report.reasons.emplace();
    report.answers.emplace();
    for (const election::Hub& hub : settings.hubs) {
      report.hubs.push_back({hub, hub.name == active ? "Active" : "Standby", true});
      if (hub.name != active) report.hubs.back().forecast = Forecast{};
    }
    return report;
  }

  void hear(const std::string& worker, const hub::WorkerReport& report, WallTime sent = now, const char* ns = "fleet") {
    Json lease = hub::report_lease(worker, report, sent);
    lease["metadata"]["namespace"] = ns;
    roster.take_lease(lease, now);
  }

  void store_claim(const std::string& worker, std::size_t on, std::size_t naming, std::int64_t date) {
    const Json annotations = {{marks::claim, dump(to_json(claim_of(settings.hubs[naming], WallTime{date})))}};
    roster.take_record(on, {{"metadata", {{"name", worker}, {"namespace", "fleet"}, {"annotations", annotations}}}});
  }

  std::optional<Followed> for_a_new_worker() const { return followed_by_most(roster, "new", settings); }
  std::int64_t promotion_date(const std::string& worker) const {
    return promotion_claim(roster.member(worker), settings, 1, now).updated.value().seconds;
  }

  const FleetFile file =
      FleetFile::parse("fleet.yaml",
                       "cluster: {apiVersion: v1, kind: ConfigMap, namespace: fleet}\n"
                       "hubs: [{name: a, endpoint: 'https://a.test'}, {name: b, endpoint: 'https://b.test'}]")
          .value();
  const election::Settings settings = file.common().election_settings();
  Roster roster{file};
};

TEST_F(Fleets, AReportReadsBackWhole) {
  const hub::WorkerReport report{"Frozen",
                                 "a",
                                 "why",
                                 "b",
                                 true,
                                 true,
                                 {{{"a", "https://a.test", "id"},
                                   "Active",
                                   true,
                                   "detail",
                                   Forecast{3, 2, 1, 4, {"older"}, {"lacking"}},
                                   "unreported"}},
                                 5,
                                 4,
                                 3,
                                 2,
                                 1,
                                 WallTime{7},
                                 "error",
                                 WallTime{8},
                                 "b",
                                 "9.9.9",
                                 {{{"rule", "object", "held", "message"}}},
                                 "rejected",
                                 6,
                                 {{{"shop", "apps", 3, 4, "healthy", "message", 9}}}};
  EXPECT_EQ(hub::read_report(hub::report_lease("w", report, now)).value().report, report);
}

TEST_F(Fleets, AReportLeavesOutTheLastApplicationsThatDoNotFit) {
  hub::WorkerReport report = following("a");
  report.apps.emplace(2000, AppStatus{"a-name-of-some-length", "apps", 100, 100, "healthy", "", 100'000});
  const auto read = hub::read_report(hub::report_lease("w", report, now));
  EXPECT_THAT(read.value().report.apps->size(), testing::AllOf(testing::Gt(400U), testing::Lt(2000U)));
}

TEST_F(Fleets, AFailedReportIsRetriedSoonButNoSoonerThanAtRestWhileThePollsFailToo) {
  for (const int failures : {1, 2, 50}) {
    EXPECT_LE(hub::report_spacing(failures, false).second, 10s);
    EXPECT_EQ(hub::report_spacing(failures, true), hub::report_spacing(0, false));
  }
}

TEST_F(Fleets, TheWordingOfAnErrorIsNoNewsButItsPresenceIs) {
  hub::WorkerReport report = following("a");
  const hub::WorkerReport well = report.essence();
  report.hubs[1].detail = "timed out";
  const hub::WorkerReport failing = report.essence();
  report.hubs[1].detail = "connection refused";
  EXPECT_NE(well, failing);
  EXPECT_EQ(report.essence(), failing);
}

TEST_F(Fleets, TheNewestReportCountsInWhicheverOrderTheHubsAnswer) {
  hear("w1", following("a"), WallTime{now.seconds - 9});
  hear("w1", following("b"));
  hear("w2", following("b"));
  hear("w2", following("a"), WallTime{now.seconds - 9});
  EXPECT_TRUE(roster.member("w1").follows("b"));
  EXPECT_TRUE(roster.member("w2").follows("b"));
}

TEST_F(Fleets, ALeaseInAnotherNamespaceSpeaksForNoWorker) {
  hear("w1", following("b"), now, "fleet-w2");
  EXPECT_TRUE(roster.members().empty());
}

TEST_F(Fleets, AWorkerIsSilentOnceItHasMissedTwoReports) {
  hear("w1", following("a"), WallTime{now.seconds - 120});
  hear("w2", following("a"), WallTime{now.seconds - 121});
  EXPECT_THAT(problems_of(roster.member("w1"), file), testing::IsEmpty());
  EXPECT_THAT(problems_of(roster.member("w2"), file), testing::ElementsAre(HasSubstr("silent since")));
}

TEST_F(Fleets, AVerdictOfALaterReleaseIsNotTakenForAGoodOne) {
  hub::WorkerReport report = following("a");
  report.hubs[1].verdict = "Draining";
  hear("w1", report);
  store_claim("w1", 1, 0, 100);
  EXPECT_THAT(obstacle_to(roster.member("w1"), file, 1), HasSubstr("Draining"));
}

TEST_F(Fleets, AReportOfTheFirstReleaseOpensWholeAndIsJudgedByWhatItHas) {
  const Json stored = R"({"phase": "Following", "active": "a", "reason": "why", "pin": null, "stopped": false,
    "splitBrain": false, "objects": 5, "pending": 1, "failed": 2, "held": 0, "unhealthy": 0, "renewalError": null,
    "credentialExpires": "2030-01-01T00:00:00Z", "newestClaim": null, "elected": "a", "version": "0.1.0", "hubs": [
    {"name": "a", "endpoint": "https://a.test", "identity": null, "verdict": "Active", "sourcesReadable": true,
     "detail": null, "reportError": null, "wouldChange": null, "wouldRollBack": null, "wouldPrune": null},
    {"name": "b", "endpoint": "https://b.test", "identity": null, "verdict": "Standby", "sourcesReadable": true,
     "detail": null, "reportError": null, "wouldChange": 3, "wouldRollBack": 0, "wouldPrune": 3}]})"_json;
  Json lease = hub::report_lease("w1", {}, now);
  lease["metadata"].update({{"namespace", "fleet"}, {"annotations", {{marks::report, dump(stored)}}}});
  roster.take_lease(lease, now);
  const Member& member = roster.member("w1");
  const Json opened = to_json(member.latest.value().report).flatten(), fields = stored.flatten();
  for (const auto& [field, value] : members(fields)) EXPECT_EQ(opened.at(field), value) << field;
  EXPECT_THAT(problems_of(member, file), ElementsAre("2 failed", "b is behind: it lacks 3 objects"));
  EXPECT_THAT(notes_on(member), ElementsAre(HasSubstr("too old")));
}

TEST_F(Fleets, AReportStaysReadableHoweverManyAndLongItsReasonsAre) {
  hub::WorkerReport report = following("a");
  const std::string escaped(5000, '\x01');
  report.reasons->assign(500, {"rule", escaped, "failed", escaped});
  report.reasons->front().object = "the first";
  const auto reasons = hub::read_report(hub::report_lease("w", report, now)).value().report.reasons;
  EXPECT_EQ(reasons.value().at(0).object, "the first");
}

TEST_F(Fleets, FailedHeldAndUnhealthyObjectsAreProblemsByNameAndAnyOtherStateIsANote) {
  hub::WorkerReport report = following("a");
  report.reasons = {{"r", "Job x", "novel", "a remark"}, {"r", "Job y", "pending", "it waits"}};
  hear("remarked", report);
  EXPECT_THAT(problems_of(roster.member("remarked"), file), IsEmpty());
  EXPECT_THAT(notes_on(roster.member("remarked")), ElementsAre("Job x: a remark"));

  std::tie(report.failed, report.held, report.unhealthy, report.config_error) = std::tuple(2, 1, 1, "typo");
  report.reasons = {
      {"r", "", "failed", "no watch"}, {"r", "Job f", "failed", "refused"}, {"r", "Job u", "unhealthy", "down"}};
  hear("troubled", report);
  EXPECT_THAT(problems_of(roster.member("troubled"), file),
              ElementsAre(HasSubstr("typo"), "2 failed, such as Job f: refused", "1 held", "1 unhealthy: Job u: down",
                          "rule r: no watch"));
  store_claim("troubled", 1, 0, 100);
  const Move move = plan_move("troubled", roster.member("troubled"), file, 1);
  EXPECT_EQ(move.obstacle + move.lag, "");
}

TEST_F(Fleets, AHubThatIsBehindOrMayBeIsNotReadyAndStopsAPromotionOnlyWhileTheActiveAnswers) {
  store_claim("w1", 1, 0, 100);
  const Member& member = roster.member("w1");
  for (const auto& forecast : {std::optional<Forecast>(), {{.changes = 1, .rollbacks = 1}}, {{.lacks = 1}}}) {
    hub::WorkerReport report = following("a");
    report.hubs[1].forecast = forecast;
    hear("w1", report);
    EXPECT_THAT(followable_by(member, file), ElementsAre("a"));
    EXPECT_THAT(plan_move("w1", member, file, 1).lag, HasSubstr("behind"));

    std::tie(report.phase, report.active, report.hubs[0].verdict) = std::tuple("Searching", "", "Unreachable");
    hear("w1", report);
    const Move move = plan_move("w1", member, file, 1);
    EXPECT_THAT(followable_by(member, file), IsEmpty());
    EXPECT_EQ(move.obstacle + move.lag, "");
    EXPECT_THAT(move.remark, HasSubstr("behind"));
  }
}

TEST_F(Fleets, ASelectorGoesByTheFollowedHubsRecordOrElseByAllTheOthers) {
  const auto matches = [&](const char* worker, std::size_t hub) {
    roster.select_record(hub, {{"metadata", {{"name", worker}, {"namespace", "fleet"}}}});
    return is_selected(roster.member(worker), settings);
  };
  for (const std::size_t hub : {0, 1}) store_claim("w1", hub, 0, 100);
  EXPECT_FALSE(matches("w1", 1));
  EXPECT_TRUE(matches("w1", 0));
  store_claim("active-is-down", 1, 0, 100);
  EXPECT_FALSE(is_selected(roster.member("active-is-down"), settings));
  EXPECT_TRUE(matches("active-is-down", 1));
}

TEST(WorkersName, BelongsToTheClusterThatItWasIssuedTo) {
  const Json by_hand = Json::object(), earlier = {{"metadata", {{"labels", {{marks::enrolled_label, "fleet.w1"}}}}}};
  const auto issued_to = [&](const char* cluster) {
    Json account = earlier;
    account["metadata"]["annotations"][marks::issued_to] = cluster;
    return account;
  };
  const auto is_refused = [](NameHolder holder, const Json& accounts) {
    holder.cluster_id = "this";
    holder.accounts = elements(accounts);
    return is_another_cluster(holder);
  };
  EXPECT_FALSE(is_refused({}, Json::array()));
  EXPECT_FALSE(is_refused({.has_reported = true}, Json::array({issued_to("this"), earlier})));
  EXPECT_TRUE(is_refused({.is_enrolled_here = true}, Json::array({issued_to("this"), issued_to("other")})));
  EXPECT_FALSE(is_refused({.is_enrolled_here = true}, Json::array({earlier})));
  EXPECT_TRUE(is_refused({.has_agent_here = true}, Json::array({earlier})));
  EXPECT_FALSE(is_refused({.has_agent_here = true}, Json::array({by_hand})));
  EXPECT_TRUE(is_refused({}, Json::array({by_hand})));
  EXPECT_TRUE(is_refused({.has_reported = true}, Json::array()));

  const Json open = issued_to("");
  EXPECT_FALSE(is_refused({}, Json::array({open})));
  EXPECT_TRUE(is_refused({}, Json::array({open, earlier})));
  EXPECT_TRUE(is_refused({.has_reported = true}, Json::array({open})));
  EXPECT_FALSE(is_refused({.has_reported = true, .is_enrolled_here = true}, Json::array({open})));

  EXPECT_EQ(kept_issued_to({}, 0), "");
  EXPECT_EQ(kept_issued_to({{0, issued_to("this")}, {1, issued_to("other")}}, 1), "other");
  EXPECT_EQ(kept_issued_to({{0, issued_to("this")}}, 1), "this");
  EXPECT_EQ(kept_issued_to({{0, earlier}}, 0), std::nullopt);
}

TEST(Exposures, OnlyALimitedBundleRuleOfConfigMapsIsSharedWithoutAWarning) {
  const auto of = [](const std::string& rules) {
    const FleetFile file = FleetFile::parse("fleet.yaml",
                                            "cluster: {apiVersion: v1, kind: ConfigMap, namespace: fleet}\n"
                                            "hubs: [{name: a, endpoint: 'https://a.test'}]\nsync: [" +
                                                rules + "]")
                               .value();
    return exposures_of(file, file.common(), {});
  };
  const std::string shared = "{name: apps, bundle: {namespace: all, namespaces: [apps]}}";
  EXPECT_THAT(of(shared), IsEmpty());
  EXPECT_THAT(of("{name: apps, bundle: {kind: Secret, namespace: 'fleet-${worker}'}}"), IsEmpty());
  EXPECT_THAT(of("{name: apps, bundle: {namespace: all}}"), ElementsAre(HasSubstr("`namespaces`")));
  EXPECT_THAT(of("{name: apps, bundle: {kind: Secret, namespace: all, namespaces: [apps]}}"),
              ElementsAre(HasSubstr("secrets in all")));
  EXPECT_THAT(of("{name: apps, bundle: {namespaces: [apps]}}"), ElementsAre(HasSubstr("configmaps in fleet")));
  EXPECT_THAT(of(shared + ", {name: copies, mirror: {apiVersion: v1, kind: ConfigMap, namespace: all}}"),
              ElementsAre(HasSubstr("configmaps in all")));
}

TEST_F(Fleets, ANewWorkerJoinsTheMajorityAtItsUsualDate) {
  EXPECT_EQ(for_a_new_worker(), std::nullopt);
  for (const auto& [worker, hub, date] :
       {std::tuple("w1", 1, 200), {"w2", 1, 200}, {"wild", 1, 999'999'999}, {"w4", 0, 100}}) {
    hear(worker, following(settings.hubs[hub].name));
    store_claim(worker, 0, hub, date);
  }
  EXPECT_EQ(for_a_new_worker(), (Followed{1, WallTime{200}}));
}

TEST_F(Fleets, RecordsWithoutAReportCountOnlyWhereNoneHasOne) {
  for (const char* source : {"settings", "more-settings"}) store_claim(source, 0, 0, 100);
  EXPECT_EQ(for_a_new_worker(), (Followed{0, WallTime{100}}));
  hear("w1", following("b"));
  EXPECT_EQ(for_a_new_worker(), Followed{1});
}

TEST_F(Fleets, AWorkerFollowsWhatItElectedUnlessThereIsAClaimThatItHasNotSeen) {
  hub::WorkerReport report = following("b");
  report.active = "";
  report.newest_claim = WallTime{200};
  hear("w1", report, WallTime{1});
  store_claim("w1", 0, 0, 100);
  EXPECT_EQ(followed_by(roster.member("w1"), settings), (Followed{1, WallTime{200}}));
  store_claim("w1", 0, 0, 300);
  EXPECT_EQ(followed_by(roster.member("w1"), settings), (Followed{0, WallTime{300}}));
}

TEST_F(Fleets, TheLastDateThatCanBeWrittenIsNotPassed) {
  const WallTime last = parse_time("9999-12-31T23:59:59Z").value();
  store_claim("w1", 0, 0, last.seconds);
  EXPECT_EQ(promotion_date("w1"), last.seconds);
}

TEST_F(Fleets, APromotionOutbidsOnlyAWorkersOwnClaims) {
  hub::WorkerReport remembering = following("a");
  remembering.newest_claim = now + 1h;
  hear("remembers", remembering);
  store_claim("ahead", 0, 0, now.seconds + 5);
  store_claim("usual", 0, 0, 100);
  EXPECT_EQ(promotion_date("remembers"), now.seconds + 3601);
  EXPECT_EQ(promotion_date("ahead"), now.seconds + 6);
  EXPECT_EQ(promotion_date("usual"), now.seconds);
}

TEST_F(Fleets, APromotionKeepsAClaimOnlyOnceTheWorkerFollowsIt) {
  store_claim("w1", 0, 0, 100);
  store_claim("w1", 1, 1, 200);
  EXPECT_EQ(promotion_date("w1"), now.seconds);
  hear("w1", following("b"));
  EXPECT_EQ(promotion_date("w1"), 200);
  store_claim("w1", 0, 0, 300);
  EXPECT_EQ(promotion_date("w1"), now.seconds);
}

}  // namespace
}  // namespace hubtether::fleet
