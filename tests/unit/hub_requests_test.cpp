#include <gmock/gmock.h>

#include "hubtether/core/mailbox.h"
#include "hubtether/core/names.h"
#include "hubtether/daemon/request_rules.h"
#include "hubtether/hub/report.h"

namespace hubtether::daemon {
namespace {

hub::Request approval_made_at(std::int64_t created) {
  return {"approve-" + std::to_string(created),
          "approve",
          {created},
          {created + 60},
          "b",
          WallTime{5, 1},
          "",
          "00000000000000ff"};
}

TEST(HubRequests, AnInboxReadsBackInOrderWithoutWhatIsNoRequest) {
  const Json inbox = {{"data",
                       {{"a", encode(approval_made_at(200))},
                        {"b", encode(approval_made_at(100))},
                        {"c", "{"},
                        {"d", R"({"id": "x", "type": "pause"})"}}}};
  EXPECT_THAT(hub::requests_in(inbox), testing::ElementsAre(approval_made_at(100), approval_made_at(200)));
}

TEST(HubRequests, ARequestCountsOnlyOnItsHubUnderItsClaimAndInItsTime) {
  const auto reason = [](const char* hub, WallTime claim, std::int64_t now, const char* type = "approve") {
    hub::Request request = approval_made_at(100);
    request.type = type;
    return why_not_on(hub, claim, request, {now}).value_or(RequestOutcome()).reason;
  };
  EXPECT_EQ(reason("b", {5, 1}, 159), "");
  EXPECT_EQ(reason("b", {5, 1}, 160), "Expired");
  EXPECT_EQ(reason("a", {5, 1}, 100), "OtherHub");
  EXPECT_EQ(reason("b", {6, 0}, 100), "OtherClaim");
  EXPECT_EQ(reason("b", {5, 1}, 100, "pin"), "UnknownRequest");
}

TEST(HubRequests, NoneRunsTwiceEvenOnceItsAnswerIsForgotten) {
  state::State state;
  for (std::int64_t created = 1; created <= 300; ++created) {
    ASSERT_FALSE(may_have_run(approval_made_at(created), state.answers));
    remember(approval_made_at(created), {true, true, "Approved", "done"}, state.answers);
  }
  const state::State stored = state::decode(encode(state)).value();
  EXPECT_EQ(stored.answers, state.answers);
  EXPECT_EQ(stored.answers.size(), state::State::max_answers);
  for (std::int64_t created = 1; created <= 300; ++created)
    EXPECT_TRUE(may_have_run(approval_made_at(created), stored.answers));
}

TEST(HubRequests, AReportTellsAnAgentWithNoAnswersFromOneThatKnowsNoMailbox) {
  hub::WorkerReport report{.phase = "Following", .holds_id = "1f", .kept_sources = 2, .kept_error = "no room"};
  const auto read_back = [&] { return hub::read_report(hub::report_lease("w", report, {})).value().report; };
  EXPECT_EQ(read_back(), report);
  report.answers.emplace();
  EXPECT_EQ(read_back(), report);
  report.answers->push_back({"pause-1", "pause", {7}, {true, false, "Expired", "too late"}});
  EXPECT_EQ(read_back(), report);
}

TEST(HubRequests, TheMailboxesOfLongNamespacesAreNamespacesAndDiffer) {
  const std::string stem(62, 'n');
  EXPECT_TRUE(is_dns_label(mailbox::namespace_beside(stem + "1")));
  EXPECT_NE(mailbox::namespace_beside(stem + "1"), mailbox::namespace_beside(stem + "2"));
}

TEST(HubRequests, TheMailboxHasRoomForFiftyThousandHolds) {
  state::HoldListing listing;
  auto& objects = listing.holds[{"config", "prune", "missing", "the hub has no source for it"}];
  for (int each = 0; each < 50'000; ++each)
    objects.push_back({holds::object_id(std::to_string(each)), "ConfigMap apps/settings-" + std::to_string(each)});
  EXPECT_EQ(state::decode_listing(encode(listing, mailbox::room_for_holds)).holds, listing.holds);
}

}  // namespace
}  // namespace hubtether::daemon
