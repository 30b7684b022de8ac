// What a release has stored must open in every later one. These expectations may be added to, never changed.
#include <gmock/gmock.h>

#include "hubtether/core/file.h"
#include "hubtether/rules/objects.h"
#include "hubtether/state/state.h"

namespace hubtether::state {
namespace {

Json state_v1() { return Json::parse(read_file(HUBTETHER_TEST_DATA "/state-v1.json").value()); }

Json stored_again(const Json& stored) { return Json::parse(encode(decode(dump(stored)).value())); }

TEST(StoredState, Version1OpensWhole) {
  const State state = decode(dump(state_v1())).value();
  EXPECT_EQ(state.memory.followed->claim->updated, parse_time("2026-07-29T10:00:00Z"));
  EXPECT_EQ(state.ledger.holds.at(1).waited, 1min);
  EXPECT_EQ(state.ledger.holds.at(2).reason, holds::Hold::Reason::mass);
  const Json before = state_v1(), after = stored_again(before);
  for (const auto& [field, value] : members(before)) {
    if (field != "formatVersion" && field != "prune") {
      EXPECT_EQ(after[field], value) << field;
    }
  }
  EXPECT_EQ(after["holds"]["hub"], before["prune"]["hub"]);
  EXPECT_EQ(after["holds"]["holds"].size(), before["prune"]["holds"].size());
  EXPECT_EQ(stored_again(after), after);
}

TEST(StoredState, KeepsJobRunsInTheirOrder) {
  Json stored = state_v1();
  stored["jobRuns"] = "ffffffffffffffff0000000000000001";
  const State state = decode(dump(stored)).value();
  EXPECT_THAT(state.job_runs, testing::ElementsAre(0xffffffffffffffff, 1));
  EXPECT_EQ(stored_again(stored)["jobRuns"], stored["jobRuns"]);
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
                 "holds": [{"reason": "older", "waitedMs": 1500, "objects": "0000000000000009"},
                           {"reason": "released", "waitedMs": 0, "objects": "000000000000000a"}],
                 "traces": ["00000000000000ffi----------------AAAAAAAABBBBBBBB", "0000000000000001-CCCCCCCCDDDDDDDD"]}})"_json);
  const State state = decode(dump(stored)).value();
  EXPECT_EQ(state.ledger.holds.at(0xa).reason, holds::Hold::Reason::released);
  EXPECT_THAT(*state.guard.behind, testing::ElementsAre(5, 0xff));
  EXPECT_EQ(state.guard.tombstones.at(0xff).older.text(), "AAAAAAAABBBBBBBB");
  EXPECT_EQ(state.guard.tombstones.at(1).current, apply::Lineage("CCCCCCCC").ids().front());
  const Json present = stored_again(stored);
  for (const char* field : {"pausedUntil", "places"}) EXPECT_EQ(present[field], stored[field]);
  EXPECT_EQ(stored_again(present), present);
  const Json fields = present.flatten();
  for (const auto& [path, value] : members(fields)) {
    if (!path.starts_with("/guard/") && !path.starts_with("/places/")) continue;
    Json damaged = present;
    damaged[Json::json_pointer(path)] = path.starts_with("/places/") ? Json::array() : Json("00000000000000ffi?");
    EXPECT_FALSE(decode(dump(damaged))) << path;
  }
}

TEST(StoredState, Version1WithoutAGuardHasCaughtUpUnlessItHasSwitched) {
  Json stored = state_v1();
  for (const bool after_switch : {false, true}) {
    stored["serving"]["afterSwitch"] = after_switch;
    EXPECT_EQ(decode(dump(stored))->guard.behind.has_value(), !after_switch);
  }
}

TEST(StoredState, Version2OpensWhole) {
  const Json stored = Json::parse(read_file(HUBTETHER_TEST_DATA "/state-v2.json").value());
  EXPECT_EQ(stored_again(stored), stored);
}

TEST(StoredState, GivesTheRollbackGuardTheRoomThatIsLeft) {
  State state{.guard = {std::set<holds::ObjectId>()}};
  for (holds::ObjectId id = 0; id < State::max_behind; ++id) {
    state.guard.behind->insert(id);
    state.guard.tombstones[id] = {.older = apply::Lineage("AAAAAAAA"), .changed = id};
  }
  EXPECT_EQ(decode(encode(state))->guard.behind, state.guard.behind);
  for (holds::ObjectId id = 0; id < State::max_disowned; ++id) state.ledger.holds[id] = {holds::Hold::Reason::disowned};
  EXPECT_LE(encode(state).size(), State::max_size);
  state.guard.behind->insert(State::max_behind);
  const holds::GuardMemory guard = decode(encode(state))->guard;
  EXPECT_FALSE(guard.behind) << "so every hold is found again";
  EXPECT_TRUE(guard.tombstones.contains(State::max_behind - 1));
  EXPECT_FALSE(guard.tombstones.contains(0));
}

TEST(StoredState, KeepsTheOutdatedObjectsIfTheyFit) {
  State state;
  state.guard.outdated = {{1, 7}, {2, 7}, {3, 8}};
  EXPECT_EQ(decode(encode(state))->guard.outdated, state.guard.outdated);
  for (holds::ObjectId id = 0; id < 100'000; ++id) state.guard.outdated[id] = 7;
  EXPECT_THAT(decode(encode(state))->guard.outdated, testing::IsEmpty());
}

TEST(StoredState, LeavesOutBareTombstonesFirst) {
  State state;
  state.guard.tombstones[0] = {.older = apply::Lineage("AAAAAAAA")};
  for (holds::ObjectId id = 1; id <= 10'000; ++id)
    state.guard.tombstones[id] = {.current = apply::Lineage("BBBBBBBB").ids().front(), .changed = id};
  EXPECT_LE(encode(state).size(), holds::Evidence::max_tombstones_size);
  const holds::Tombstones tombstones = decode(encode(state))->guard.tombstones;
  EXPECT_TRUE(tombstones.contains(0));
  EXPECT_FALSE(tombstones.contains(1));
  EXPECT_TRUE(tombstones.contains(10'000));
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
  EXPECT_THAT(decode(R"({"formatVersion": 3})").error().message, testing::HasSubstr("newer"));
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

TEST(StoredState, KeepsTheBundleOfEachHold) {
  State state;
  for (apply::SourceId id = 0; id < State::max_holds; ++id) state.ledger.holds[id] = {.bundle = id * 7};
  EXPECT_LT(encode(state).size(), 850'000);
  const holds::Ledger stored = decode(encode(state))->ledger;
  EXPECT_TRUE(std::ranges::all_of(stored.holds, [](const auto& each) { return each.second.bundle == each.first * 7; }));
  EXPECT_EQ(stored.holds.size(), State::max_holds);
  EXPECT_EQ(apply::source_id("123456789"), 0xcbf43926);
  EXPECT_EQ(apply::source_id(""), apply::unknown_source);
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
  EXPECT_EQ(metadata["annotations"], R"({"hubtether.io/digest": "e52887f68b9eaa47be3d58c6c49985ab,yVPVKMYE",
                                         "hubtether.io/object": "ConfigMap apps/x",
                                         "hubtether.io/rule": "config"})"_json);
  Json released = {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", metadata}};
  released["metadata"]["annotations"]["hubtether.io/digest"] = "e52887f68b9eaa47be3d58c6c49985ab";
  EXPECT_EQ(apply::summarise(rules::Side::worker, released, {"hubtether"}).applied, desired.digest);
  EXPECT_EQ(holds::object_id("abc"), 0xba7816bf8f01cfeaU);
  const apply::ContentId content = desired.content.id;
  EXPECT_EQ(std::string(content.begin(), content.end()), "5SiH9oue");
}

TEST(StoredMarks, OfASecretDependOnTheKeyAndFollowFromThePlainOnes) {
  const apply::HashKey key("one"), other("two");
  const Digest plain = Digest::of("hunter2");
  EXPECT_NE(key.keyed(plain), other.keyed(plain));
  EXPECT_NE(key.id(), other.id());
  EXPECT_EQ(apply::content_id(key.keyed(plain)), key.keyed(apply::content_id(plain)));
  EXPECT_EQ(key.keyed(plain).hex(), "72e81eb1c157059dc825dfa17c3ddabc");
}

}  // namespace
}  // namespace hubtether::state
