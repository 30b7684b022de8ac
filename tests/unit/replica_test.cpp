#include "hubtether/fleet/replica.h"

#include <gmock/gmock.h>

#include <random>

#include "hub_objects.h"

namespace hubtether::fleet {
namespace {

// Two hubs in memory, and a `fleet sync --watch` that can be stopped. Hub 0 is the Active at first.
class Replicas : public testing::Test {
 protected:
  using News = SourceTable::News;

  Replicas() {
    promote(0);
    start();
  }

  void start() {
    replica.reset();
    roster.emplace(file);
    replica.emplace(file, *roster);
    for (const std::size_t hub : {0, 1}) list(hub);
    replica->advance(now);
  }

  void list(std::size_t hub) {
    SourceTable& table = replica->table();
    table.set_hub(hub, identities.at(hub));
    table.begin_list(hub, 0);
    for (const auto& [source, object] : hubs.at(hub)) table.set(hub, object, News::listed);
    table.end_list(hub, 0);
    for (std::size_t each = 0; each <= table.reports(); ++each)
      table.set_state(hub, each, {CacheState::Phase::watching}, std::to_string(versions.at(hub)));
  }

  void put(std::size_t hub, Json object) {
    object["metadata"]["resourceVersion"] = std::to_string(++versions.at(hub));
    hubs.at(hub)[SourceRef::of(object)] = object;
    if (replica) replica->table().set(hub, std::move(object), News::watched);
  }

  // As kubectl would, it keeps the annotations.
  void edit(std::size_t hub, const std::string& name, const std::string& value, const std::string& ns = "own-w1") {
    Json object = source_on_hub(ns, name, value);
    if (const auto there = hubs.at(hub).find(SourceRef::of(object)); there != hubs.at(hub).end())
      object["metadata"] = there->second["metadata"];
    put(hub, std::move(object));
  }

  void erase(std::size_t hub, const SourceRef& source) {
    hubs.at(hub).erase(source);
    ++versions.at(hub);
    if (replica) replica->table().remove(hub, source, std::to_string(versions.at(hub)), News::watched);
  }

  void promote(std::size_t naming, const std::vector<std::string>& workers = {"w1", "w2"}) {
    ++date;
    for (const std::string& worker : workers) {
      for (const std::size_t hub : {0, 1}) put(hub, record_on_hub(file, worker, naming, date));
    }
  }

  Json marked(Json object, const CopyStep& step) const {
    const Digest keyed = CopyMark::keyed(identities.at(step.from), step.content);
    object["metadata"]["annotations"][marks::copied] =
        CopyMark{keyed, keyed, step.from_version, step.from_record}.str();
    return object;
  }

  void take(const CopyStep& step) {
    if (step.action == CopyAction::remove) return erase(step.to, step.source);
    const std::size_t base = step.is_record || step.action == CopyAction::mark ? step.to : step.from;
    put(step.to, marked(hubs.at(base).at(step.source), step));
  }

  void run() {
    for (const MonoTime end = now + 3s; now < end; now += 500ms) {
      for (int steps = 0;; ++steps) {
        ASSERT_LT(steps, 1000) << "it does not come to rest";
        replica->advance(now);
        const auto step = replica->next_step(now);
        if (!step) break;
        take(*step);
        replica->finish(*step, {}, now);
      }
    }
  }

  static SourceRef own(const std::string& name, const std::string& ns = "own-w1") {
    return {"v1", "ConfigMap", ns, name};
  }
  std::string value(std::size_t hub, const std::string& name, const std::string& ns = "own-w1") const {
    return hubs.at(hub).contains(own(name, ns)) ? text_at(hubs.at(hub).at(own(name, ns)), "data", "value") : "none";
  }
  StandbyStatus status(std::size_t hub) const { return replica->status(now).at(hub); }

  const FleetFile file = fleet_with_shared_bundles();
  std::array<std::map<SourceRef, Json>, 2> hubs;
  std::array<std::uint64_t, 2> versions{100, 5000};
  std::array<std::string, 2> identities{"uid-a", "uid-b"};
  std::int64_t date = 0;
  MonoTime now{1h};
  std::optional<Roster> roster;
  std::optional<Replica> replica;
};

TEST_F(Replicas, ItWatchesOneCollectionForEachKindHoweverManyWorkersThereAre) {
  EXPECT_THAT(replica->table().collections(),
              testing::ElementsAre(kube::Query{"v1", "ConfigMap"}, kube::Query{"v1", "Secret"}));
}

TEST_F(Replicas, OnlyWhatARuleReadsIsCopied) {
  for (const char* ns : {"own-w1", "shared", "own-w9", "fleet", "kube-system"}) edit(0, "x", "1", ns);
  edit(0, "kube-root-ca.crt", "1");
  run();
  EXPECT_EQ(value(1, "x") + value(1, "x", "shared"), "11");
  EXPECT_EQ(hubs[1].size(), 4);
  EXPECT_EQ(status(1).in_step, 4);
}

TEST_F(Replicas, ItKnowsItsCopiesAfterARestart) {
  for (const char* name : {"changed", "deleted", "edited"}) edit(0, name, "1");
  for (const std::size_t hub : {0, 1}) edit(hub, "equal", "1");
  run();
  replica.reset();
  for (const char* name : {"changed", "edited", "equal"}) edit(0, name, "2");
  erase(0, own("deleted"));
  edit(1, "edited", "by hand");
  start();
  run();
  EXPECT_EQ(value(1, "changed") + value(1, "equal") + value(1, "deleted") + value(1, "edited"), "22noneby hand");
  EXPECT_EQ(status(1).left_alone, 1);
}

TEST_F(Replicas, WhatTheNewActiveHasMissedIsLeftOnTheOldOne) {
  for (const char* name : {"missed", "later"}) edit(0, name, "1");
  run();
  replica.reset();
  edit(0, "missed", "2");
  edit(0, "new", "1");
  promote(1);
  edit(1, "later", "2");
  start();
  run();
  EXPECT_EQ(value(0, "missed") + value(0, "new") + value(0, "later") + value(1, "missed") + value(1, "new"),
            "2121none");
  EXPECT_EQ(status(0).left_alone, 2);
}

TEST_F(Replicas, AnActiveThatWentBackDoesNotTakeTheStandbyAlong) {
  for (const bool is_rebuilt : {false, true}) {
    const std::string name = is_rebuilt ? "rebuilt" : "restored";
    edit(0, name, "1");
    const auto backup = std::pair(hubs[0], versions[0]);
    edit(0, name, "2");
    edit(0, name + "-new", "1");
    run();
    replica.reset();
    std::tie(hubs[0], versions[0]) = backup;
    if (is_rebuilt) {
      identities[0] = "another";
      versions[0] += 1000;
      edit(0, name, "1");
    }
    start();
    run();
    EXPECT_EQ(value(1, name) + value(1, name + "-new"), "21") << name;
  }
}

TEST_F(Replicas, NorDoesOneThatWasRestoredThroughTheApiBeforeTheStart) {
  for (const char* name : {"changed", "missing", "same"}) edit(0, name, "2");
  run();
  replica.reset();
  Json record = hubs[0].at(own("w1", "fleet"));
  record["metadata"]["uid"] = "restored";
  put(0, record);
  edit(0, "changed", "1");
  erase(0, own("missing"));
  // The sources are listed only after the records have been compared.
  auto sources = hubs;
  for (auto& objects : hubs) std::erase_if(objects, [](const auto& each) { return each.first.ns != "fleet"; });
  start();
  hubs = sources;
  for (const std::size_t hub : {0, 1}) list(hub);
  run();
  EXPECT_EQ(value(1, "changed") + value(1, "missing"), "22");

  // That restore casts no doubt on what is changed during a later stop.
  replica.reset();
  edit(0, "same", "3");
  start();
  run();
  EXPECT_EQ(value(1, "same"), "3");
  EXPECT_EQ(value(1, "changed") + value(1, "missing"), "22") << "the restore was forgotten";
}

TEST_F(Replicas, AMassDeletionInOneNamespaceIsLeftAlone) {
  for (int each = 0; each < 100; ++each) edit(0, std::to_string(each), "1", each < 20 ? "own-w1" : "own-w2");
  run();
  for (int each = 0; each < 25; ++each) erase(0, own(std::to_string(each), each < 20 ? "own-w1" : "own-w2"));
  run();
  now += 10min;
  run();
  EXPECT_EQ(status(1).left_alone, 20);
  EXPECT_EQ(hubs[1].size(), 2 + 95);
  for (int each = 0; each < 20; ++each) edit(0, std::to_string(each), "1");
  run();
  EXPECT_EQ(status(1).left_alone, 0);
}

TEST_F(Replicas, EachWorkersSourcesGoItsOwnWayAndSharedOnesNowhere) {
  promote(1, {"w2"});
  edit(0, "x", "1");
  edit(1, "x", "1", "own-w2");
  edit(0, "x", "1", "shared");
  run();
  EXPECT_EQ(value(1, "x") + value(0, "x", "own-w2") + value(1, "x", "shared"), "11none");
  EXPECT_EQ(status(1).left_alone, 1);
}

TEST_F(Replicas, AStepFallsWithTheClaimOrTheStandbysCopy) {
  run();
  for (const char* name : {"x", "y"}) edit(0, name, "1");
  replica->advance(now);
  const CopyStep first = replica->next_step(now).value(), second = replica->next_step(now).value();
  edit(0, "x", "2");
  edit(1, "y", "by hand");
  replica->advance(now);
  EXPECT_TRUE(replica->still_stands(first));
  EXPECT_FALSE(replica->still_stands(second));
  promote(1);
  replica->advance(now);
  EXPECT_FALSE(replica->still_stands(first));
}

TEST_F(Replicas, ACopyThatLandsAfterItsSourceHasGoneGoesToo) {
  edit(0, "brief", "1");
  replica->advance(now);
  const std::optional<CopyStep> step = replica->next_step(now);
  ASSERT_TRUE(step && step->action == CopyAction::create);
  const Json source = hubs[0].at(step->source);
  erase(0, step->source);
  replica->advance(now);
  put(1, marked(source, *step));
  replica->finish(*step, {}, now);
  run();
  EXPECT_EQ(value(1, "brief"), "none");
  EXPECT_FALSE(replica->table().rows().contains(own("brief")));
}

TEST_F(Replicas, ASourceThatGoesBeforeItsCopyIsMadeIsForgotten) {
  edit(0, "brief", "1");
  replica->advance(now);
  const std::optional<CopyStep> step = replica->next_step(now);
  ASSERT_TRUE(step && step->action == CopyAction::create);
  erase(0, step->source);
  replica->advance(now);
  replica->finish(*step, fail("it has changed meanwhile"), now);
  EXPECT_FALSE(replica->table().rows().contains(own("brief")));
  run();
  EXPECT_EQ(status(1).pending + status(1).failed, 0);
}

TEST_F(Replicas, TheLagGrowsWhileTheStandbyIsDown) {
  replica->table().set_hub(1, fail("refused"));
  edit(0, "x", "1");
  run();
  EXPECT_EQ(status(1).lag, 3s);
  list(1);
  run();
  EXPECT_EQ(status(1).lag, 0s);
  EXPECT_EQ(value(1, "x"), "1");
}

// Every value is new, so one that has left both hubs by the sync's hand, and never was on the Active, is lost.
TEST_F(Replicas, NoContentIsOverwrittenThatTheActiveNeverHad) {
  std::mt19937 random(23);
  std::array<std::set<std::string>, 2> had;
  std::size_t active = 0, overwritten = 0;
  for (std::size_t turn = 0; turn < 600; ++turn) {
    const std::string name = std::to_string(turn / 100 * 3 + random() % 3);
    const std::size_t hub = random() % 8 == 0 ? 1 - active : active;
    const auto choice = random() % 20;
    if (choice < 10) edit(hub, name, "v" + std::to_string(turn));
    if (choice == 10) erase(hub, own(name));
    if (choice == 11) promote(active = 1 - active);
    if (choice == 12) replica.reset();
    if (choice > 12 && !replica) start();
    for (const std::size_t each : {0, 1}) {
      for (const auto& [source, object] : hubs.at(each)) had.at(each).insert(text_at(object, "data", "value"));
    }
    if (choice <= 12) continue;
    const auto before = hubs;
    run();
    ASSERT_EQ(hubs.at(active), before.at(active));
    for (const auto& [source, object] : before.at(1 - active)) {
      const std::string was = text_at(object, "data", "value");
      if (value(1 - active, source.name, source.ns) == was) continue;
      ++overwritten;
      ASSERT_TRUE(had.at(active).contains(was)) << "turn " << turn;
    }
  }
  EXPECT_GT(overwritten, 20);
}

}  // namespace
}  // namespace hubtether::fleet
