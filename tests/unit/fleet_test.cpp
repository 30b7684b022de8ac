#include <gmock/gmock.h>

#include "hubtether/core/marks.h"
#include "hubtether/fleet/claims.h"

namespace hubtether::fleet {
namespace {

using testing::HasSubstr;

class Fleets : public testing::Test {
 protected:
  static constexpr WallTime now{1'000'000};

  hub::WorkerReport following(const std::string& active) const {
    hub::WorkerReport report{.phase = "Following", .active = active, .elected = active};
    for (const election::Hub& hub : settings.hubs)
      report.hubs.push_back({hub, hub.name == active ? "Active" : "Standby", true});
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
  const hub::WorkerReport report{
      "Frozen",
      "a",
      "why",
      "b",
      true,
      true,
      {{{"a", "https://a.test", "id"}, "Active", true, "detail", hub::WorkerReport::Forecast{3, 2, 1}, "unreported"}},
      5,
      4,
      3,
      2,
      1,
      WallTime{7},
      "error",
      WallTime{8},
      "b",
      "9.9.9"};
  EXPECT_EQ(hub::read_report(hub::report_lease("w", report, now)).value().report, report);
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
