// The standby's mirror: it copies each change of the Active's sources, sooner or later.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// The mirror runs only while the standby names the Active.
bool is_mirrored(Stage& stage) {
  const auto standby = stage.world.record(other(stage.active)).get();
  return standby && standby->names(stage.active);
}

template <typename Value>
void put_unmarked(const Slot<Value>& slot, const Version& version) {
  Value value = Value::from_json(version.object);
  value.relocating = false;
  slot.put(value);
}

void copy_version(Stage& stage, HubId to, const Address& address, const Version* version) {
  if (version == nullptr || !version->exists) return stage.world.servers[to].erase(address);
  if (address.kind == &config_maps) return put_unmarked(stage.world.source(to, key_of(address)), *version);
  put_unmarked(stage.world.set(to, key_of(address)), *version);
}

// False if there is nothing more to replay. What a promotion finds still waiting is lost.
bool replay_one(Stage& stage) {
  Backlog& backlog = *stage.backlog;
  if (backlog.versions.empty() || backlog.hub != stage.active || !is_mirrored(stage)) return false;
  const Version* version = backlog.versions.front();
  backlog.versions.pop_front();
  copy_version(stage, other(stage.active), version->address, version);
  return true;
}

void catch_up(Stage& stage) {
  if (!replay_one(stage)) return stage.backlog.reset();
  stage.within(2s, [&stage] { catch_up(stage); });
}

void hold_back_sources(Stage& stage, HubId hub) {
  const MonoTime until = stage.fault_until("the watches on ", server_name(hub), "'s sources are late");
  for (const Network::Watch& watch : std::vector(stage.network.open_watches())) {
    if (watch.server == hub && watch.query.kind != &clusters) stage.network.hold_back(watch, until);
  }
}

}  // namespace

void copy_source(Stage& stage, HubId from, const Address& address) {
  copy_version(stage, other(from), address, stage.world.store(from).latest(address));
}

void mirror(Stage& stage, const Address& address) {
  if (!stage.backlog && is_mirrored(stage)) copy_source(stage, stage.active, address);
}

void mirror_later(Stage& stage, HubId hub, const Address& address) {
  if (hub != stage.active) return;
  if (!stage.backlog) return stage.within(10s, [&stage, address] { mirror(stage, address); });
  const Version* version = stage.world.store(hub).latest(address);
  if (stage.backlog->hub == hub && version != nullptr) stage.backlog->versions.push_back(version);
}

// It stops, and then replays in order every version that it has missed.
void stall_mirror(Stage& stage) {
  if (stage.backlog) return;
  stage.backlog = Backlog{stage.active};
  stage.after(stage.fault_until("the mirror stalls") - stage.world.now(), [&stage] { catch_up(stage); });
}

// The Active changes, and the standby takes over with only some of that. The agent may hear of those few after the
// switch, and they must not pass for changes made since the promotion.
void take_over_behind(Stage& stage) {
  stall_mirror(stage);
  for (int edits = 0; edits < 4; ++edits) stage.within(2s, [&stage] { edit_active(stage); });
  stage.after(stage.random.between(2s, 3s), [&stage] {
    if (stage.random.one_in(2)) hold_back_sources(stage, other(stage.active));
    for (auto left = stage.random.below(4); left > 0 && stage.backlog; --left) replay_one(stage);
    stage.setup.claims ? fail_over(stage) : relocate(stage);
    if (stage.random.one_in(2)) stage.within(2s, [&stage] { revert(stage); });
  });
}

}  // namespace hubtether::sim
