// What others do where the agent writes: in the worker's `apps`, and in a hub's `inbox`.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// Its content and its marks, without the server's record of who wrote it.
Json copy_of(const Version& original) {
  Json object = {{"data", at(original.object, "data")}};
  for (const char* marks : {"labels", "annotations"}) {
    const Json& value = at(original.object, "metadata", marks);
    if (!value.is_null()) object["metadata"][marks] = value;
  }
  return object;
}

// On the worker it may bear the marks of the object that it replaces, or of a neighbour. On a hub it is another
// worker's.
Json foreign_object(Stage& stage, ServerId server, Key key) {
  Json object;
  const Key model = stage.random.one_in(2) ? key : stage.random.below(stage.setup.keys());
  const Version* original = stage.world.store(server).find(copy_address(server, model));
  if (original != nullptr && stage.random.one_in(2)) object = copy_of(*original);
  // An adoption would leave these in place, as they are not the agent's fields.
  for (const char* name : {"note", "hubtether.io/keep"}) {
    if (at(object, "metadata", "annotations").contains(name)) object["metadata"]["annotations"].erase(name);
  }
  if (server != worker) object["metadata"]["labels"]["hubtether.io/worker"] = "worker-2";
  object["data"]["content"] = "0";
  return object;
}

}  // namespace

// Someone edits or deletes a synced object, or puts one of their own in its place.
void drift(Stage& stage) {
  const Key key = stage.random.below(stage.setup.keys());
  const ServerId server = stage.setup.copy_server(key, stage.active);
  const Address address = copy_address(server, key);
  ApiServer& cluster = stage.world.servers[server];
  if (const Version* live = cluster.store().find(address); live != nullptr && stage.random.one_in(2)) {
    Json edited = live->object;
    edited["data"]["content"] = "0";
    return cluster.put(address, std::move(edited));
  }
  Json foreign = foreign_object(stage, server, key);
  cluster.erase(address);
  if (stage.random.one_in(3)) cluster.put(address, std::move(foreign));
}

// So the standby has copies that the agent never wrote.
void mirror_uploads(Stage& stage) {
  const HubId standby = stage.any_standby();
  for (Key key = stage.setup.downward; key < stage.setup.keys(); ++key) {
    const Address address = copy_address(standby, key);
    stage.world.servers[standby].erase(address);
    const Version* original = stage.world.store(stage.active).find(address);
    if (original != nullptr) stage.world.servers[standby].put(address, copy_of(*original));
  }
}

}  // namespace hubtether::sim
