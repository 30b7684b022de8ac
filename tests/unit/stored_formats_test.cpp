// What a release has stored must open in every later one. These expectations may be added to, never changed.
#include <gmock/gmock.h>

#include "hubtether/core/file.h"
#include "hubtether/rules/objects.h"
#include "hubtether/state/state.h"

namespace hubtether::state {
namespace {

Json state_v1() { return Json::parse(read_file(HUBTETHER_TEST_DATA "/state-v1.json").value()); }

TEST(StoredState, Version1OpensWhole) {
  const State state = decode(dump(state_v1())).value();
  EXPECT_EQ(state.memory.followed->claim->updated, parse_time("2026-07-29T10:00:00Z"));
  EXPECT_EQ(state.ledger.holds.at(1).waited, 1min);
  EXPECT_EQ(state.ledger.holds.at(2).reason, holds::Hold::Reason::mass);
  EXPECT_EQ(Json::parse(encode(state)), state_v1());
}

TEST(StoredState, KeepsJobRunsInTheirOrder) {
  Json stored = state_v1();
  stored["jobRuns"] = "ffffffffffffffff0000000000000001";
  const State state = decode(dump(stored)).value();
  EXPECT_THAT(state.job_runs, testing::ElementsAre(0xffffffffffffffff, 1));
  EXPECT_EQ(Json::parse(encode(state)), stored);
  for (const Json& damaged : {Json("fff"), Json("not hexadecimal!"), Json::array()}) {
    stored["jobRuns"] = damaged;
    EXPECT_FALSE(decode(dump(stored))) << damaged;
  }
}

TEST(StoredState, KeepsThePauseThePlacesAndTheRollbackGuard) {
  Json stored = state_v1();
  stored.update(R"({"pausedUntil": "2026-07-29T11:00:00.000Z",
    "places": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "apps"}],
    "rollback": {"promoted": {"version": 7, "seconds": 1785319200}, "inherited": "0000000000000005",
                 "holds": [{"reason": "older", "waitedMs": 1500, "objects": "0000000000000009"}],
                 "traces": ["00000000000000ffi----------------AAAAAAAABBBBBBBB", "0000000000000001-CCCCCCCCDDDDDDDD"]}})"_json);
  const State state = decode(dump(stored)).value();
  EXPECT_EQ(state.guard.ledger.holds.at(9).reason, holds::Hold::Reason::rollback);
  EXPECT_EQ(state.guard.traces.at(0xff).older.text(), "AAAAAAAABBBBBBBB");
  EXPECT_EQ(Json::parse(encode(state)), stored);
  const Json fields = stored.flatten();
  for (const auto& [path, value] : members(fields)) {
    if (!path.starts_with("/rollback/") && !path.starts_with("/places/")) continue;
    Json damaged = stored;
    damaged[Json::json_pointer(path)] = path.starts_with("/places/") ? Json::array() : Json("00000000000000ffi?");
    EXPECT_FALSE(decode(dump(damaged))) << path;
  }
}

TEST(StoredState, GivesTheRollbackGuardTheRoomThatIsLeft) {
  State state;
  for (holds::ObjectId id = 0; id < State::max_inherited; ++id) {
    state.guard.inherited->insert(id);
    state.guard.ledger.holds[id] = {holds::Hold::Reason::rollback};
    state.guard.traces[id] = {.older = apply::Lineage("AAAAAAAA"), .changed = id};
  }
  EXPECT_EQ(decode(encode(state))->guard.ledger.holds.size(), State::max_inherited);
  for (holds::ObjectId id = 0; id < State::max_disowned; ++id) state.ledger.holds[id] = {holds::Hold::Reason::disowned};
  EXPECT_LE(encode(state).size(), State::max_size);
  const holds::GuardMemory guard = decode(encode(state))->guard;
  EXPECT_FALSE(guard.inherited) << "so every hold is found again";
  EXPECT_TRUE(guard.traces.contains(State::max_inherited - 1));
  EXPECT_FALSE(guard.traces.contains(0));
}

TEST(StoredState, LeavesOutBareTracesFirst) {
  State state;
  state.guard.traces[0] = {.older = apply::Lineage("AAAAAAAA")};
  for (holds::ObjectId id = 1; id <= 10'000; ++id)
    state.guard.traces[id] = {.current = apply::Lineage("BBBBBBBB").ids().front(), .changed = id};
  EXPECT_LE(encode(state).size(), holds::Evidence::max_traces_size);
  const holds::Traces traces = decode(encode(state))->guard.traces;
  EXPECT_TRUE(traces.contains(0));
  EXPECT_FALSE(traces.contains(1));
  EXPECT_TRUE(traces.contains(10'000));
}

TEST(StoredListing, CountsTheNamesThatDoNotFit) {
  HoldListing listing;
  auto& objects = listing.holds[{"config", "prune", "missing", "why", 90s, true}];
  for (int number = 0; number < 30'000; ++number)
    objects.push_back({holds::object_id(std::to_string(number)), "ConfigMap apps/item-" + std::to_string(number)});
  EXPECT_EQ(decode_listing(encode(listing, 550'000)).holds, listing.holds);
  const std::string cut = encode(listing, 100'000);
  EXPECT_LE(cut.size(), 100'000);
  const HoldListing read = decode_listing(cut);
  EXPECT_EQ(read.holds.begin()->second.size() + read.unlisted, 30'000);
  const HoldListing damaged = decode_listing(cut.substr(0, 1000));
  EXPECT_TRUE(damaged.holds.empty());
  EXPECT_EQ(damaged.warnings.size(), 1);
}

TEST(StoredState, FromANewerReleaseIsRefusedAsSuch) {
  EXPECT_THAT(decode(R"({"formatVersion": 2})").error().message, testing::HasSubstr("newer"));
}

TEST(StoredState, WithAnyFieldOfTheWrongTypeIsRefused) {
  const Json fields = state_v1().flatten();
  for (const auto& [path, value] : members(fields)) {
    if (path.starts_with("/requests/")) continue;  // shown as they are, never read
    Json damaged = state_v1();
    damaged[Json::json_pointer(path)] = Json::array();
    EXPECT_FALSE(decode(dump(damaged))) << path;
  }
  for (const char* text : {"", "{}", "null", R"({"formatVersion": 1})"}) EXPECT_FALSE(decode(text)) << text;
}

TEST(StoredState, HoldsEverythingWhenTheHoldsDoNotFit) {
  State state;
  for (holds::ObjectId id = 0; id < State::max_holds; ++id) state.ledger.holds[id] = {};
  EXPECT_LT(encode(state).size(), 600'000);
  EXPECT_EQ(decode(encode(state))->ledger.holds.size(), State::max_holds);
  state.ledger.holds[State::max_holds] = {};
  EXPECT_TRUE(decode(encode(state))->ledger.hold_all);
}

TEST(StoredState, KeepsTheObjectsToBeDisownedWhenTheHoldsDoNotFit) {
  for (const std::size_t disowned : {std::size_t{5}, State::max_disowned}) {
    State state;
    for (holds::ObjectId id = 0; id < State::max_holds + disowned; ++id) {
      state.ledger.holds[id] = {id < State::max_holds ? holds::Hold::Reason::mass : holds::Hold::Reason::disowned};
    }
    EXPECT_LT(encode(state).size(), 850'000);
    const holds::Ledger stored = decode(encode(state))->ledger;
    EXPECT_TRUE(stored.hold_all);
    EXPECT_EQ(stored.holds.size(), disowned);
    EXPECT_EQ(stored.holds.at(State::max_holds).reason, holds::Hold::Reason::disowned);
  }
}

// A different digest would rewrite every object at an upgrade, and a different id would forget every hold.
TEST(StoredMarks, AreThoseOfVersion1) {
  const Json object =
      R"({"apiVersion":"v1","data":{"k":"v"},"kind":"ConfigMap","metadata":{"name":"x","namespace":"apps"}})"_json;
  const apply::DesiredObject desired(rules::own(rules::Side::worker, object, ""), 0, {"config"});
  const Json metadata = apply::marked(object, desired, "config", {"hubtether"})["metadata"];
  EXPECT_EQ(metadata["labels"], R"({"hubtether.io/agent": "hubtether"})"_json);
  EXPECT_EQ(metadata["annotations"], R"({"hubtether.io/digest": "e52887f68b9eaa47be3d58c6c49985ab",
                                         "hubtether.io/object": "ConfigMap apps/x",
                                         "hubtether.io/rule": "config"})"_json);
  EXPECT_EQ(holds::object_id("abc"), 0xba7816bf8f01cfeaU);
  const apply::ContentId content = desired.content();
  EXPECT_EQ(std::string(content.begin(), content.end()), "5SiH9oue");
}

}  // namespace
}  // namespace hubtether::state
