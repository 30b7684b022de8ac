// The pure parts of the daemon: renamed hubs, re-dated claims, reloads, and the status as other instances get it.
#include <gmock/gmock.h>

#include "hubtether/daemon/elector.h"
#include "hubtether/daemon/hub_registry.h"
#include "hubtether/daemon/status.h"

namespace hubtether::daemon {
namespace {

using Answer = election::Observation::Answer;

constexpr const char* east = "https://east.test";
constexpr const char* west = "https://west.test";

election::Observation naming(const char* endpoint, std::int64_t date) {
  return {.answer = Answer::record, .record = {.field_claim = election::Claim{endpoint, "", WallTime{date}}}};
}

// Pinned to, and following, the hub at `east`, which is called "a".
state::State following_east() {
  state::State state{.pin = state::Pin{"a", WallTime{1000}}, .ledger = {.hub = "a"}};
  Elector({{{"a", east}, {"b", west}}}, {naming(east, 1), naming(east, 1)}).decide(state, {});
  return state;
}

TEST(RenamedHubs, AreNoSwitchAndKeepPinsAndHolds) {
  for (const auto& [name, other] : {std::pair("new", "b"), std::pair("b", "a")}) {
    const election::Settings settings{{{name, east}, {other, west}}};
    state::State state = following_east();
    state::adopt_hub_names(state, settings);
    const Elector::Effects effects = Elector(settings, {naming(east, 1), naming(east, 1)}).decide(state, {});
    EXPECT_FALSE(effects.switched || effects.changed) << name;
    EXPECT_EQ(state.pin.value().hub, name);
    EXPECT_EQ(state.ledger.hub, name);
  }
}

TEST(RenamedHubs, OneThatTakesTheNameOfARemovedHubIsASwitch) {
  const election::Settings settings{{{"a", west}}};
  state::State state = following_east();
  state::adopt_hub_names(state, settings);
  const Elector::Effects effects = Elector(settings, {naming(west, 2)}).decide(state, {});
  EXPECT_TRUE(effects.switched && effects.pin_ended);
  EXPECT_NE(state.ledger.hub, "a");
}

TEST(RenamedHubs, OneWithANewEndpointIsKnownByItsName) {
  state::State state = following_east();
  state::adopt_hub_names(state, {{{"a", "https://moved.test"}, {"b", west}}});
  EXPECT_EQ(state.serving.value().hub, "a");
}

TEST(Electors, ANewDateOnTheSameClaimHoldsNoWriteBack) {
  state::State state = following_east();
  state.pin.reset();
  Elector elector({{{"a", east}, {"b", west}}}, {naming(east, 2), naming(east, 2)});
  Elector::Effects effects = elector.decide(state, {});
  EXPECT_TRUE(effects.redated && !effects.changed);
  EXPECT_EQ(state.memory.followed.value().claim.value().updated, WallTime{2});

  elector.observe(1, naming(west, 3));
  effects = elector.decide(state, {});
  EXPECT_TRUE(effects.changed && effects.switched);
}

TEST(Electors, UnderAPinOnlyThePinnedHubsClaimIsNew) {
  state::State state = following_east();
  Elector elector({{{"a", east}, {"b", west}}}, {naming(east, 1), naming(west, 9)});
  EXPECT_FALSE(elector.decide(state, {}).new_claim);
  election::Observation late = naming(east, 2);
  late.started = late.finished = 1;  // so the election has yet to weigh it
  elector.observe(0, late);
  EXPECT_TRUE(elector.decide(state, {}).new_claim);
}

class Reloads : public testing::Test {
 protected:
  Reloads() {
    for (const char* endpoint : {east, west}) {
      config.hubs.push_back({.name = endpoint, .access = {.route = {.endpoint = parse_url(endpoint).value()}}});
    }
  }

  std::vector<Answer> answers_at(Duration time) {
    std::vector<Answer> answers;
    for (const auto& reading : hubs.readings_for(config, MonoTime(time))) answers.push_back(reading.observation.answer);
    return answers;
  }

  config::Config config;
  Scope scope;
  HubRegistry hubs{net::https, scope};
};

TEST_F(Reloads, WaitForAHangingHubNoLongerThanTheFirstStartDoes) {
  EXPECT_THAT(answers_at(0s), testing::Each(Answer::none_yet));
  hubs.note_asked(MonoTime(0s));
  hubs.keep_reading(config.hubs[0], {naming(east, 1)});
  EXPECT_THAT(answers_at(2s), testing::ElementsAre(Answer::record, Answer::none_yet));
  hubs.note_asked(MonoTime(2s));
  hubs.keep_reading(config.hubs[0], {naming(east, 1)});
  config.hubs[0].name = "renamed";
  EXPECT_THAT(answers_at(4s), testing::ElementsAre(Answer::record, Answer::unreachable));
}

TEST_F(Reloads, DoNotGiveUpOnAHubThatWasNeverAsked) {
  answers_at(0s);
  EXPECT_THAT(answers_at(1min), testing::Each(Answer::none_yet));
}

TEST_F(Reloads, ANewHolderOfTheLeaseAndANewRecordStartAfresh) {
  answers_at(0s);
  hubs.note_asked(MonoTime(0s));
  hubs.keep_reading(config.hubs[0], {naming(east, 1)});
  hubs.forget_readings();
  EXPECT_THAT(answers_at(1min), testing::Each(Answer::none_yet));
  hubs.keep_reading(config.hubs[0], {naming(east, 1)});
  config.record.name = "another";
  EXPECT_THAT(answers_at(2min), testing::Each(Answer::none_yet));
}

TEST_F(Reloads, KeepAHubsCredentialsUnlessTheWayToItChanges) {
  hubs.configure(config.hubs);
  const HubRegistry::CredentialsByName before = hubs.credentials();
  config.hubs[0].name = "renamed";
  config.hubs[0].access.login = {.token = {.content = "new"}};
  config.hubs[1].access.route.tls_server_name = "new";
  hubs.configure(config.hubs);
  EXPECT_EQ(before.at(east)->current().token, "new");
  EXPECT_EQ(hubs.credentials().at("renamed"), before.at(east));
  EXPECT_NE(hubs.credentials().at(west), before.at(west));
}

TEST(Notes, CarryTheWholeStatusToTheOtherInstances) {
  const RuleStatus rule{"config",
                        {{1, 2, 3, 4},
                         5,
                         7,
                         8,
                         9,
                         2,
                         3,
                         "error",
                         {{"x", plan::State::held, "why"}, {"y", plan::State::unhealthy, "why"}}},
                        WallTime{6}};
  const Status status{.phase = election::Phase::Frozen,
                      .active = "a",
                      .reason = "reason",
                      .synced = true,
                      .split_brain = true,
                      .pin = state::Pin{"a", WallTime{7}},
                      .paused = true,
                      .paused_until = WallTime{14},
                      .frozen_since = WallTime{8},
                      .state_error = "corrupt",
                      .hubs = {{"a",
                                {election::HubVerdict::Active, "detail"},
                                {"warning"},
                                0.5,
                                report::Forecast{9, 4, 3},
                                {WallTime{10}, true, "not renewed"},
                                WallTime{11},
                                WallTime{12},
                                true,
                                "unreadable",
                                "not reported"}},
                      .rules = {rule},
                      .publish = rule,
                      .leftovers = 15,
                      .switches = {{WallTime{13}, "b", "a", "promoted"}}};
  EXPECT_EQ(to_json(from_note(to_note(status)).value()), to_json(status));
  for (const char* note : {"", "[]", "{}"}) EXPECT_FALSE(from_note(note)) << note;
  EXPECT_TRUE(from_note(R"({"phase": 1, "hubs": [[]], "sync": [{"problems": [2]}], "pin": 3})"));
}

}  // namespace
}  // namespace hubtether::daemon
