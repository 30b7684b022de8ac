#include "hubtether/fleet/rescue.h"

#include <gmock/gmock.h>

#include "hub_objects.h"
#include "hubtether/core/gzip.h"
#include "hubtether/engine/archive.h"
#include "hubtether/fleet/package.h"

namespace hubtether::fleet {
namespace {

using testing::HasSubstr;

class Rescues : public testing::Test {
 protected:
  using Action = Restoration::Action;

  Rescues() {
    for (const char* worker : {"w1", "w2", "w3"})
      roster.take_record(1, record_on_hub(file, worker, 1, 1, worker == std::string("w1") ? "canary" : "main"));
    trust({});
  }

  void trust(std::set<std::string> workers) { offers.emplace(file, roster, std::move(workers)); }

  Result<> offer(const std::string& worker, const std::string& rule, const Json& manifest, const Json& seen = {},
                 const std::string& doubt = "") {
    const auto rules = file.config_for(worker)->build_rules();
    const Digest replaces =
        seen.is_null() ? Digest() : seen_by(*std::ranges::find(rules, rule, &rules::Rule::name), seen);
    const rules::Offer made{rule, SourceRef::of(manifest.is_null() ? seen : manifest), manifest, replaces, doubt};
    return offers->add(worker, rules::Offer::from_json(made.to_json()));
  }

  static Json shop(const std::string& value, const std::string& workers = "") {
    Json bundle = source_on_hub("shared", "shop", value);
    if (!workers.empty()) bundle["metadata"]["annotations"][marks::workers] = workers;
    return bundle;
  }

  Restoration judge(const Json& on_hub = {}) { return offers->judge(offers->sources().at(0), on_hub); }

  const FleetFile file = fleet_with_shared_bundles();
  Roster roster{file};
  std::optional<Offers> offers;
};

TEST_F(Rescues, OneWordIsEnoughInAWorkersOwnNamespace) {
  const Json older = source_on_hub("own-w1", "x", "1"), newer = source_on_hub("own-w1", "x", "2");
  ASSERT_TRUE(offer("w1", "own", newer, older));
  EXPECT_EQ(judge(older).action, Action::change);
  EXPECT_EQ(judge(older).manifest, newer);
  EXPECT_EQ(judge(newer).action, Action::none);
  EXPECT_EQ(judge(newer).refusal, "");
}

TEST_F(Rescues, WhatTheWorkerHasNotSeenIsNotOverwritten) {
  ASSERT_TRUE(offer("w1", "own", source_on_hub("own-w1", "x", "2"), source_on_hub("own-w1", "x", "1")));
  EXPECT_EQ(judge(source_on_hub("own-w1", "x", "3")).action, Action::none);
  EXPECT_EQ(judge().action, Action::none);  // deleted since
}

TEST_F(Rescues, AWorkerOffersOnlyWhatItsRulesRead) {
  EXPECT_FALSE(offer("w1", "own", source_on_hub("own-w2", "x", "1")));
  EXPECT_FALSE(offer("w1", "own", {}, source_on_hub("own-w2", "x", "1")));
  EXPECT_FALSE(offer("w1", "own", shop("1")));
  EXPECT_FALSE(offer("w1", "no-such-rule", source_on_hub("own-w1", "x", "1")));
  EXPECT_FALSE(offers->add("w1", {"own", {"v1", "ConfigMap", "own-w1", "x"}, source_on_hub("kube-system", "x", "1")}));
  EXPECT_FALSE(offers->add("w1", {"own", {"v1", "ConfigMap", "own-w1", "x"}, Json{{"metadata", 5}}}));

  EXPECT_FALSE(offers->add("w1", {"own", {"v1", "ConfigMap", "own-w1", "x"}, 1}));

  Json record = source_on_hub("fleet", "w2", "");
  record["metadata"]["labels"]["for"] = "w1";
  EXPECT_FALSE(offer("w1", "beside", record));
  Json token = source_on_hub("own-w1", "token", "");
  token.update({{"kind", "Secret"}, {"type", "kubernetes.io/service-account-token"}});
  EXPECT_FALSE(offer("w1", "keys", token));
  EXPECT_TRUE(offers->sources().empty());
}

TEST_F(Rescues, ASharedSourceNeedsTwoThatAgreeAndNoneThatDiffers) {
  ASSERT_TRUE(offer("w1", "apps", shop("2"), shop("1")));
  ASSERT_TRUE(offer("w1", "apps", shop("2"), shop("1")));
  EXPECT_THAT(judge(shop("1")).refusal, HasSubstr("--trust w1"));
  ASSERT_TRUE(offer("w2", "apps", shop("2"), shop("1")));
  EXPECT_EQ(judge(shop("1")).action, Action::change);
  ASSERT_TRUE(offer("w3", "apps", shop("3"), shop("1")));
  EXPECT_EQ(judge(shop("1")).action, Action::none);
}

TEST_F(Rescues, ATrustedWorkerOutweighsTheOthers) {
  trust({"w3"});
  for (const char* worker : {"w1", "w2"}) ASSERT_TRUE(offer(worker, "apps", shop("2")));
  ASSERT_TRUE(offer("w3", "apps", shop("3")));
  EXPECT_EQ(judge().manifest, shop("3"));
}

TEST_F(Rescues, OneWordIsEnoughForASharedSourceThatReachesNoOtherWorker) {
  for (const auto& [selector, action] : {std::pair("ring=canary", Action::create),
                                         {"hubtether.io/worker=w1", Action::create},
                                         {"hubtether.io/worker notin (w2,w3)", Action::none},
                                         {"ring!=main", Action::none},
                                         {"ring=later", Action::none},
                                         {"not a selector!", Action::none},
                                         {"ring", Action::none}}) {
    ASSERT_TRUE(offer("w1", "apps", shop("2", selector)));
    EXPECT_EQ(judge().action, action) << selector;
  }
}

TEST_F(Rescues, OneWordCannotPlantWhatARolloutWouldSpread) {
  const Json canary = shop("{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}", "hubtether.io/worker=w1");
  const auto action_with = [&](const char* key, const std::string& value) {
    Json bundle = canary;
    bundle["metadata"]["annotations"][key] = value;
    EXPECT_TRUE(offer("w1", "apps", bundle));
    return judge().action;
  };
  EXPECT_EQ(action_with(marks::digest, Package::of_stored(canary).value().digest()), Action::create);
  EXPECT_EQ(action_with(marks::digest, "that of the real revision"), Action::none);
  EXPECT_EQ(action_with(marks::unfinished, "true"), Action::none);
  EXPECT_EQ(action_with(marks::recreate, "true"), Action::none);
}

TEST_F(Rescues, OneWordCannotTakeASourceFromTheOthers) {
  ASSERT_TRUE(offer("w1", "apps", shop("2", "ring=canary"), shop("1")));
  EXPECT_EQ(judge(shop("1")).action, Action::none);
  ASSERT_TRUE(offer("w1", "apps", {}, shop("1")));
  EXPECT_EQ(judge(shop("1")).action, Action::none);
  ASSERT_TRUE(offer("w2", "apps", {}, shop("1")));
  EXPECT_EQ(judge(shop("1")).action, Action::remove);
}

TEST_F(Rescues, ADoubtfulOfferNeedsTrustAndBlocksNoOther) {
  ASSERT_TRUE(offer("w1", "apps", shop("drifted"), {}, "it has drifted"));
  EXPECT_THAT(judge().refusal, HasSubstr("it has drifted"));
  for (const char* worker : {"w2", "w3"}) ASSERT_TRUE(offer(worker, "apps", shop("2")));
  EXPECT_EQ(judge().manifest, shop("2"));
}

holds::ContentId content_called(char letter) { return {letter, 'x', 'x', 'x', 'x', 'x', 'x', 'x'}; }

TEST(Lags, AHubHasMovedOnIfItHasAnythingThatIsNeitherTheWorkersNorOlder) {
  using engine::Lag, engine::Snapshot;
  const auto older = content_called('o'), kept = content_called('k'), newer = content_called('n');
  const Snapshot own{.objects = {{1, kept, kept}, {2, kept, kept}}};
  const engine::MissedObjects first_held{{1, {.is_held = true}}};

  const Lag behind = Lag::of({.objects = {{1, older}, {2, kept}}}, own, first_held);
  EXPECT_TRUE(behind.is_behind && behind.is_held && !behind.has_moved_on);
  EXPECT_TRUE(Lag::of({.objects = {{1, older}, {2, newer}}}, own, first_held).has_moved_on);
  EXPECT_TRUE(Lag::of({.objects = {{1, older}, {2, kept}, {3, newer}}}, own, first_held).has_moved_on);
  EXPECT_TRUE(Lag::of({.objects = {{1, older}}}, own, first_held).has_moved_on);
  EXPECT_FALSE(Lag::of({.objects = {{1, newer}}}, own, {}).is_behind);

  // The hub died before the worker had written the second, or pruned the third.
  const Snapshot half_applied{.objects = {{1, kept, kept}, {2, kept, older}, {3, holds::no_content, older}}};
  EXPECT_FALSE(Lag::of({.objects = {{1, older}, {2, older}, {3, older}}}, half_applied, first_held).has_moved_on);
}

TEST(KeptSources, TheStoredFormatOpensWhole) {
  const auto rules = fleet_with_shared_bundles().common().build_rules();
  const Json blob =
      parse_json(R"({"rule": "apps", "kind": "ConfigMap", "key": "shared/shop", "serial": 7, "heldOn": "b",
    "heldAgainst": ["000102030405060708090a0b0c0d0e0f"], "objects": ["5 kxxxxxxx ", "18446744073709551615  oxxxxxxx"],
    "sources": [{"stands": true, "object": {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"},
      "metadata": {"name": "shop.v3", "namespace": "shared", "annotations": {"hubtether.io/revision": "3"}}}}]})")
          .value();
  const auto stored = engine::decode_snapshot(gzip(dump(blob)), rules);
  ASSERT_TRUE(stored);
  EXPECT_EQ(stored->snapshot.revision(), 3);
  EXPECT_EQ(stored->snapshot.find(5)->wanted, content_called('k'));
  EXPECT_EQ(reparse(gunzip(encode(*stored, rules), 1U << 20U).value()), blob);

  EXPECT_FALSE(engine::decode_snapshot(gzip(dump(blob)), {}));
  EXPECT_FALSE(engine::decode_snapshot(gzip(dump(blob)).substr(0, 40), rules));
}

}  // namespace
}  // namespace hubtether::fleet
