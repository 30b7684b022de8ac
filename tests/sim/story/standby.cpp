// Each standby's copier: it copies each change of the Active's sources, sooner or later.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// The copier runs only while the standby names the Active.
bool is_mirrored(Stage& stage, HubId standby) {
  const auto record = stage.world.record(standby).get();
  return standby != stage.active && record && record->names(stage.active);
}

void copy_version(Stage& stage, HubId to, const Address& address, const Version* version) {
  if (version == nullptr || !version->exists) return stage.world.servers[to].erase(address);
  if (Revision::is_at(address))
    return Slot<Revision>(stage.world.servers[to], address).put(Revision::from_json(version->object));
  if (Set::is_at(address)) {
    Set set = Set::from_json(version->object);
    set.relocating = false;
    return stage.world.set(to, address).put(set);
  }
  Source source = Source::from_json(version->object);
  source.relocating = false;
  if (stage.setup.notes_by_hub) source.note = static_cast<int>(to) + 1;
  stage.world.source(to, key_of(address)).put(source);
}

// False if there is nothing more to replay.
bool replay_one(Stage& stage, HubId to) {
  Backlog& backlog = *stage.backlogs.at(to);
  const bool runs = backlog.is_late || (backlog.from == stage.active && is_mirrored(stage, to));
  if (backlog.versions.empty() || !runs) return false;
  const Version* version = backlog.versions.front();
  backlog.versions.pop_front();
  copy_version(stage, to, version->address, version);
  return true;
}

void catch_up(Stage& stage, HubId to) {
  if (!replay_one(stage, to)) return stage.backlogs.at(to).reset();
  stage.within(2s, [&stage, to] { catch_up(stage, to); });
}

// It stops, and then replays in order every version that it has missed.
void stall_copier_to(Stage& stage, HubId to) {
  if (stage.backlogs.at(to)) return;
  stage.backlogs.at(to) = Backlog{stage.active, stage.random.one_in(2)};
  const MonoTime until = stage.fault_until("the copier to ", server_name(to), " stalls");
  stage.after(until - stage.world.now(), [&stage, to] { catch_up(stage, to); });
}

void hold_back_sources(Stage& stage, HubId hub) {
  const MonoTime until = stage.fault_until("the watches on ", server_name(hub), "'s sources are late");
  for (const Network::Watch& watch : std::vector(stage.network.open_watches())) {
    if (watch.server == hub && watch.query.kind != &clusters) stage.network.hold_back(watch, until);
  }
}

void change_active_within(Stage& stage, Duration most) {
  for (int changes = 0; changes < 4; ++changes) stage.within(most, [&stage] { edit_active(stage); });
  stage.after(most, [&stage] { revert(stage); });
}

void replay_some(Stage& stage, HubId to) {
  for (auto left = stage.random.below(5); left > 0 && stage.backlogs.at(to); --left) replay_one(stage, to);
}

void take_over(Stage& stage, HubId to) {
  stage.setup.claims ? fail_over_to(stage, to) : relocate(stage);
  if (stage.random.one_in(2)) stage.within(2s, [&stage] { revert(stage); });
}

}  // namespace

void copy_source(Stage& stage, HubId from, HubId to, const Address& address) {
  copy_version(stage, to, address, stage.world.store(from).latest(address));
}

void mirror(Stage& stage, HubId to, const Address& address) {
  if (!stage.backlogs.at(to) && is_mirrored(stage, to)) copy_source(stage, stage.active, to, address);
}

void mirror_later(Stage& stage, HubId hub, const Address& address) {
  const Version* version = stage.world.store(hub).latest(address);
  if (hub != stage.active || version == nullptr) return;
  for (const HubId to : stage.standbys()) {
    auto& backlog = stage.backlogs.at(to);
    if (!backlog) stage.within(10s, [&stage, to, address] { mirror(stage, to, address); });
    if (backlog && backlog->from == hub) backlog->versions.push_back(version);
  }
}

void stall_copier(Stage& stage) { stall_copier_to(stage, stage.any_standby()); }

// The Active changes, and a standby takes over with only some of that. The agent may hear of those few after the
// switch.
void take_over_behind(Stage& stage) {
  const HubId to = stage.any_standby();
  stall_copier_to(stage, to);
  change_active_within(stage, 2s);
  stage.after(stage.random.between(2s, 3s), [&stage, to] {
    if (stage.random.one_in(2)) hold_back_sources(stage, to);
    replay_some(stage, to);
    stage.within(2s, [&stage, to] { take_over(stage, to); });
  });
}

// No agent runs, or none reaches the Active, while it changes. A standby stops at a version that no agent saw there.
void sleep_through_changes(Stage& stage) {
  const HubId from = stage.active, to = stage.any_standby();
  const bool runs = stage.random.one_in(2);
  stage.say(runs ? sentence(server_name(from), " refuses") : "no agent runs", " for 3 s");
  if (!runs) stage.fleet.stop_until(stage.world.now() + 3s);
  for (Node& node : stage.fleet.nodes()) {
    if (runs) stage.network.cut(node.links.at(from), stage.world.now() + 3s, true);
  }
  stall_copier_to(stage, to);
  change_active_within(stage, 2s);
  stage.after(2500ms, [&stage, to] { replay_some(stage, to); });
  stage.after(stage.random.between(3s, longest_fault), [&stage, to] { take_over(stage, to); });
}

}  // namespace hubtether::sim
