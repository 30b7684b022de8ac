// What people do to applications: they ship revisions in stages, take them back, and change the record's label and
// value.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

using Manifests = std::map<Key, Manifest>;

// How a change gets to the standbys.
enum class Delivery { first, by_copier, never };

Delivery any_delivery(Stage& stage) {
  return stage.random.pick(std::array{Delivery::first, Delivery::by_copier, Delivery::by_copier, Delivery::never});
}

App any_app(Stage& stage) { return stage.random.below(stage.setup.apps); }

Audience any_audience(Stage& stage) {
  return static_cast<Audience>(stage.random.below(static_cast<int>(Audience::everyone) + 1));
}

std::optional<Revision> highest_on(Stage& stage, HubId hub, App app) {
  for (int number = last_revision; number > 0; --number) {
    if (auto revision = stage.world.revision(hub, app, number).get()) return revision;
  }
  return std::nullopt;
}

void deliver(Stage& stage, HubId hub, App app, int number, Delivery delivery,
             const std::function<void(const Slot<Revision>&)>& change) {
  for (const HubId other : stage.setup.hubs) {
    if (delivery == Delivery::first && other != hub) change(stage.world.revision(other, app, number));
  }
  change(stage.world.revision(hub, app, number));
  if (delivery == Delivery::by_copier) mirror_later(stage, hub, stage.setup.revision_address(app, number));
}

void retire_below(Stage& stage, HubId hub, const Revision& revision, Delivery delivery) {
  for (int number = 1; number < revision.number; ++number) {
    if (stage.world.revision(hub, revision.app, number).get().value_or(Revision{.retired = true}).retired) continue;
    deliver(stage, hub, revision.app, number, delivery,
            [](const Slot<Revision>& slot) { slot.amend([](Revision& old) { old.retired = true; }); });
  }
}

// The next stage is written to whichever hub is the Active by then. A rollout may also stop for good.
void run_stage(Stage& stage, HubId hub, Revision revision, Delivery delivery) {
  deliver(stage, hub, revision.app, revision.number, delivery, [&](const Slot<Revision>& slot) { slot.put(revision); });
  if (revision.audience == Audience::everyone) {
    if (stage.random.one_in(2)) retire_below(stage, hub, revision, delivery);
    return;
  }
  if (stage.random.one_in(5)) return;
  const auto next = static_cast<Audience>(static_cast<int>(revision.audience) + 1);
  revision.audience = std::max(next, any_audience(stage));
  stage.within(6s, [&stage, revision, delivery] { run_stage(stage, stage.active, revision, delivery); });
}

// Whoever asks only one hub for the next number may give one that another hub has, with other content.
void ship(Stage& stage, HubId hub, App app, Manifests manifests, Audience audience) {
  const bool asks_all = !stage.random.one_in(4);
  int number = 1;
  for (const HubId asked : stage.setup.hubs) {
    if (asked == hub || asks_all)
      number = std::max(number, highest_on(stage, asked, app).value_or(Revision{}).number + 1);
  }
  if (number <= last_revision)
    run_stage(stage, hub, {app, number, std::move(manifests), audience}, any_delivery(stage));
}

// Each object may change, come or go. So may none.
Manifests edited(Stage& stage, App app, Manifests manifests) {
  for (const Key key : keys_of(app)) {
    if (stage.random.one_in(2)) manifests[key] = {stage.new_content(), !stage.random.one_in(3)};
    if (stage.random.one_in(5)) manifests.erase(key);
  }
  if (manifests.empty()) manifests[keys_of(app).front()] = {stage.new_content()};
  return manifests;
}

void ship_edit(Stage& stage, HubId hub, Audience audience) {
  const App app = any_app(stage);
  ship(stage, hub, app, edited(stage, app, highest_on(stage, hub, app).value_or(Revision{}).manifests), audience);
}

// On that hub now, and on each other one first, later or never.
void set_profile(Stage& stage, HubId hub, const std::function<void(Profile&)>& change) {
  const auto set_on = [&stage, change](HubId each) {
    stage.world.record(each).amend([&](Record& record) { change(record.profile); });
  };
  const Delivery delivery = any_delivery(stage);
  for (const HubId other : stage.setup.hubs) {
    if (other != hub && delivery == Delivery::first) set_on(other);
    if (other != hub && delivery == Delivery::by_copier) stage.within(10s, [set_on, other] { set_on(other); });
  }
  set_on(hub);
}

Ring any_ring(Stage& stage) { return stage.random.pick(std::array{Ring::none, Ring::canary, Ring::early}); }

void set_ring(Stage& stage, HubId hub) {
  set_profile(stage, hub, [ring = any_ring(stage)](Profile& profile) { profile.ring = ring; });
}

void set_value(Stage& stage, HubId hub, int value) {
  set_profile(stage, hub, [value](Profile& profile) { profile.value = value; });
}

}  // namespace

void create_applications(Stage& stage) {
  const Profile profile{any_ring(stage), stage.new_content()};
  for (const HubId hub : stage.setup.hubs)
    stage.world.record(hub).amend([&](Record& record) { record.profile = profile; });
  for (App app = 0; app < stage.setup.apps; ++app)
    ship(stage, stage.active, app, edited(stage, app, {}), Audience::everyone);
}

void edit_application(Stage& stage, HubId hub) {
  if (stage.random.one_in(5)) return set_value(stage, hub, stage.new_content());
  if (stage.random.one_in(6)) return set_ring(stage, hub);
  ship_edit(stage, hub, stage.random.one_in(3) ? Audience::everyone : any_audience(stage));
}

// What some hub once had is shipped as a new revision.
void roll_back(Stage& stage) {
  std::vector<const Version*> earlier;
  for (const Version& version : stage.world.store(stage.any_hub()).history()) {
    if (Revision::is_at(version.address)) earlier.push_back(&version);
  }
  if (earlier.empty()) return;
  const Revision old = Revision::from_json(stage.random.pick(earlier)->object);
  stage.say(app_name(old.app), " is rolled back to the content of revision ", old.number);
  ship(stage, stage.active, old.app, old.manifests, Audience::everyone);
}

// The highest revision is deleted, or is given other workers.
void withdraw(Stage& stage) {
  auto revision = highest_on(stage, stage.active, any_app(stage));
  if (!revision) return;
  const bool deletes = stage.random.one_in(2);
  revision->audience = stage.random.pick(std::array{Audience::other_workers, Audience::canary});
  deliver(stage, stage.active, revision->app, revision->number, any_delivery(stage),
          [&](const Slot<Revision>& slot) { deletes ? slot.erase() : slot.put(*revision); });
}

// A revision on the heels of a label or a value must not be rendered with the one before.
void set_and_ship(Stage& stage) {
  stage.random.one_in(2) ? set_ring(stage, stage.active) : set_value(stage, stage.active, stage.new_content());
  stage.within(5ms, [&stage] { ship_edit(stage, stage.active, Audience::canary); });
}

// A standby takes over that has every revision, but has missed a value.
void take_over_without_value(Stage& stage) {
  stage.world.record(stage.active).amend([&](Record& record) { record.profile.value = stage.new_content(); });
  stage.after(1s, [&stage] {
    const HubId to = stage.any_standby();
    for (const Address& address : source_addresses(stage.setup)) copy_source(stage, stage.active, to, address);
    fail_over_to(stage, to);
  });
}

void unset_value(Stage& stage) {
  set_value(stage, stage.active, 0);
  stage.within(longest_fault, [&stage] { set_value(stage, stage.active, stage.new_content()); });
}

// Someone edits or deletes one of its objects on the worker.
void drift_application(Stage& stage) {
  const Address address = copy_address(worker, stage.random.pick(keys_of(any_app(stage))));
  ApiServer& cluster = stage.world.servers[worker];
  const Version* live = cluster.store().find(address);
  if (live == nullptr || stage.random.one_in(2)) return cluster.erase(address);
  Json object = live->object;
  object["data"]["content"] = "0";
  cluster.put(address, std::move(object));
}

void mend_value(Stage& stage) {
  stage.world.record(stage.active).amend([&](Record& record) {
    if (record.profile.value == 0) record.profile.value = stage.new_content();
  });
}

}  // namespace hubtether::sim
