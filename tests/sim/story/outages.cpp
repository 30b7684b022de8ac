// Faults of the network and of the API servers.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// Mostly the hub that matters.
ServerId likely_server(Stage& stage) { return stage.random.one_in(2) ? stage.active : stage.any_server(); }

// Mostly one of the leader's on the Active, as those decide what is deleted.
std::optional<Network::Watch> any_watch(Stage& stage) {
  std::vector<Network::Watch> watches = stage.network.open_watches();
  const ServerId server = likely_server(stage);
  const Writer client = stage.fleet.victim().instance->number();
  std::erase_if(watches, [&](const Network::Watch& watch) { return watch.server != server || watch.client != client; });
  return watches.empty() ? std::nullopt : std::optional(stage.random.pick(watches));
}

std::string describe(const Network::Watch& watch) {
  return sentence("agent-", watch.client, "'s watch on ", server_name(watch.server), " for ", watch.query.kind->plural,
                  " [", watch.query.ns, ' ', watch.query.name, watch.query.selector, ']');
}

}  // namespace

void cut(Stage& stage, ServerId server) {
  const bool refuses = stage.random.one_in(2);
  const MonoTime until = stage.fault_until(server_name(server), refuses ? " refuses" : " hangs");
  for (Node& node : stage.fleet.nodes()) stage.network.cut(node.links.at(server), until, refuses);
}
void cut_server(Stage& stage) { cut(stage, stage.any_server()); }
void cut_active(Stage& stage) { cut(stage, stage.active); }

void cut_node(Stage& stage) {
  Node& node = stage.fleet.victim();
  const ServerId server = stage.any_server();
  const bool refuses = stage.random.one_in(2);
  const MonoTime until =
      stage.fault_until(server_name(server), refuses ? " refuses " : " ignores ", node.instance->name());
  stage.network.cut(node.links.at(server), until, refuses);
}

// A hub can be slow enough for a read to time out. The worker cannot: see "Not modelled" in tests/sim/README.md.
void slow_down(Stage& stage) {
  const ServerId server = likely_server(stage);
  Trouble& trouble = stage.network.trouble(server);
  trouble.slowest = stage.random.pick(std::array<Duration, 3>{80ms, 500ms, server == worker ? 900ms : 2s});
  trouble.slow_until = stage.fault_until(server_name(server), " is up to ", trouble.slowest / 1ms, " ms away");
}

// An API server that sheds load may also close the watches that it has.
void throttle(Stage& stage) {
  const ServerId server = likely_server(stage);
  Trouble& trouble = stage.network.trouble(server);
  trouble.throttles_only_watches = stage.random.one_in(2);
  trouble.throttles_until = stage.fault_until(server_name(server), " answers 429 to ",
                                              trouble.throttles_only_watches ? "watches" : "everything");
  for (const Network::Watch& watch : std::vector(stage.network.open_watches())) {
    if (watch.server == server && stage.random.one_in(2)) stage.network.end(watch, Packet::Type::end);
  }
}

void fail_later_pages(Stage& stage) {
  const ServerId server = likely_server(stage);
  stage.network.trouble(server).fails_later_pages_until =
      stage.fault_until(server_name(server), " fails every page but the first");
  if (stage.random.one_in(2)) stage.network.compact(server, &config_maps);
}

void hold_back_watch(Stage& stage) {
  if (const auto watch = any_watch(stage))
    stage.network.hold_back(*watch, stage.fault_until(describe(*watch), " is late"));
}

void silence_watch(Stage& stage) {
  const auto watch = any_watch(stage);
  if (!watch) return;
  stage.say(describe(*watch), " goes silent");
  stage.network.silence(*watch);
}

void end_watch(Stage& stage) {
  const auto watch = any_watch(stage);
  if (!watch) return;
  stage.say(describe(*watch), " ends");
  stage.network.end(*watch, stage.random.one_in(2) ? Packet::Type::end : Packet::Type::reset);
}

void compact(Stage& stage) {
  const auto watch = any_watch(stage);
  if (!watch) return;
  stage.say(server_name(watch->server), " compacts, and expires its watches for ", watch->query.kind->plural);
  stage.network.compact(watch->server, watch->query.kind);
}

}  // namespace hubtether::sim
