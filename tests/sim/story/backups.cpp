// A hub comes back from a backup.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// As Velero does it, onto an empty cluster: the resourceVersions go on, and every object has a new uid.
void create_again(Stage& stage, HubId hub, Serial backup) {
  ApiServer& server = stage.world.servers[hub];
  server.erase(record_address());
  for (const Address& address : source_addresses(stage.setup)) {
    const Version* then = as_of(server.store().latest(address), backup);
    server.erase(address);
    if (then != nullptr && then->exists) server.put(address, then->object);
  }
}

// Nothing else would, as the steps that began them are over.
void end_relocations_of_sources(Stage& stage, HubId hub) {
  const auto end = [](auto& source) { source.relocating = false; };
  for (const Address& set : stage.setup.sets) stage.world.set(hub, set).amend(end);
  for (Key key = 0; key < stage.setup.downward; ++key) stage.world.source(hub, key).amend(end);
}

}  // namespace

// Its claim may go back too, but its freeze stays as it is, so that the step which began that can end it.
void restore_hub(Stage& stage) {
  const HubId hub = stage.random.one_in(4) ? stage.any_standby() : stage.active;
  Store& store = stage.world.servers[hub].store();
  auto record = stage.world.record(hub).get();
  if (!record || stage.relocating) return;
  const Serial backup = store.history()[stage.random.below(store.history().size())].serial;
  const Version* then = as_of(store.latest(record_address()), backup);
  if (then != nullptr && stage.random.one_in(4)) record->claim = Record::from_json(then->object).claim;
  if (then != nullptr) record->profile = Record::from_json(then->object).profile;

  const bool rewinds = !store.rewound() && stage.random.one_in(2);
  const MonoTime until = stage.fault_until(server_name(hub), " is restored from a backup of ",
                                           rewinds ? "etcd" : "its objects", ", and refuses");
  for (Node& node : stage.fleet.nodes()) stage.network.cut(node.links.at(hub), until, true);
  rewinds ? store.rewind(backup) : create_again(stage, hub, backup);
  end_relocations_of_sources(stage, hub);
  stage.world.record(hub).put(*record);
  store.compact();
  stage.world.outcome.count(Event::restore);
}

}  // namespace hubtether::sim
