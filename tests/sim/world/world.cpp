#include "world/world.h"

namespace hubtether::sim {

Setup::Setup(Random& random)
    : claims(!random.one_in(4)),
      adopt(random.one_in(4)),
      distant_worker(random.one_in(16)),
      rules{Rule::red},
      agents(2 + random.below(2)),
      page_size(random.one_in(2) ? 500 : 2),
      hold(random.one_in(2) ? 5s : 20s),
      rollback_hold(random.one_in(2) ? 5s : 20s) {
  for (const Rule rule : {Rule::blue, Rule::sets, Rule::up}) {
    if (random.one_in(2)) rules.insert(random.one_in(2) ? rules.begin() : rules.end(), rule);
  }
  // Only more than 10 objects make a mass deletion. Fewer collide more often, and run faster.
  const bool large = random.one_in(8);
  downward = large ? 14 : 2 + random.below(4);
  if (has(Rule::up)) upward = 1 + random.below(3);
  if (has(Rule::sets)) sets = large ? 7 : 2 + random.below(2);
}

World::World(std::uint64_t seed, std::ostream* trace) : random(seed), timeline(trace) {
  for (ServerId server = 0; server < server_count; ++server) {
    Store& stored = servers.emplace_back(timeline, 100'000 * (1 + random.below(9)), setup.page_size).store();
    if (!timeline.tracing()) continue;
    stored.observe([this, server](const Version& version) {
      if (version.address.kind != &leases) timeline.say(server_name(server), describe(server, version));
    });
  }
  servers[worker].store().observe([this](const Version& version) {
    if (version.address.kind != &leases) return;
    // An agent writes its own name or none.
    const Writer holder = text_at(version.object, "spec", "holderIdentity").empty() ? someone_else : version.writer;
    if (holder == lease_holder_) return;
    lease_holder_ = holder;
    timeline.say("worker", holder == someone_else ? "the Lease is free" : sentence("the Lease names agent-", holder));
    if (holder != someone_else && version.previous != nullptr) outcome.count(Event::handover);
  });
}

}  // namespace hubtether::sim
