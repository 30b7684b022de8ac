#include "world/world.h"

#include "hubtether/core/text.h"

namespace hubtether::sim {

Setup Setup::draw(Random& random, Genre genre) {
  Setup setup{.claims = !random.one_in(4),
              .adopt = random.one_in(4),
              .distant_worker = random.one_in(16),
              .notes_by_hub = random.one_in(8),
              .rules = {Rule::red},
              .bundle_kind = random.one_in(2) ? &secrets : &config_maps,
              .agents = 1 + random.below(2) + (random.one_in(8) ? 1 : 0),
              .page_size = random.one_in(4) ? 2U : 500U,
              .hold = random.one_in(2) ? 5s : 20s};
  if (setup.claims && random.one_in(3)) setup.hubs.push_back(2);
  for (Duration& skew : setup.clock_skews) skew = random.pick(std::array{0s, 3s, 120s}) * (random.one_in(2) ? 1 : -1);
  if (random.one_in(4)) setup.rollback_hold = setup.hold + 2s;
  if (genre == Genre::rollouts) {
    setup.rules.insert(random.one_in(2) ? setup.rules.begin() : setup.rules.end(), Rule::bundle);
    setup.downward = 1;
    setup.apps = random.one_in(3) ? 2 : 1;
    return setup;
  }
  for (const Rule rule : {Rule::blue, Rule::sets, Rule::bundle, Rule::up}) {
    if (random.below(5) < 2) setup.rules.insert(random.one_in(2) ? setup.rules.begin() : setup.rules.end(), rule);
  }
  // Only more than 10 objects make a mass deletion. Fewer collide more often, and run faster.
  const bool large = random.one_in(10);
  setup.downward = large ? 14 : 2 + random.below(3);
  if (setup.has(Rule::up)) setup.upward = 1 + random.below(3);
  if (setup.has(Rule::sets)) setup.add_sets(Rule::sets, large ? 7 : 2 + random.below(2));
  if (setup.has(Rule::bundle)) setup.add_sets(Rule::bundle, 1 + random.below(2));
  return setup;
}

void Setup::add_sets(Rule rule, std::size_t count) {
  for (std::size_t set = 0; set < count; ++set) {
    const std::string name = std::to_string(set);
    if (rule == Rule::bundle) {
      sets.push_back({bundle_kind, bundle_namespace, name});
    } else {
      sets.push_back(set % 2 == 0 ? Address{&sync_sets, source_namespace(0), name}
                                  : Address{&selector_sync_sets, "", name});
    }
  }
}

World::World(std::uint64_t seed, std::ostream* trace, const std::variant<Genre, Setup>& given)
    : random(seed),
      timeline(trace),
      setup(std::holds_alternative<Setup>(given) ? std::get<Setup>(given)
                                                 : Setup::draw(random, std::get<Genre>(given))) {
  for (ServerId server = 0; server < server_count; ++server) {
    const Duration skew = server == worker ? 0s : setup.clock_skews.at(server);
    Store& stored = servers.emplace_back(timeline, 100'000 * (1 + random.below(9)), skew, setup.page_size).store();
    if (!timeline.tracing()) continue;
    stored.observe([this, server](const Version& version) {
      if (version.address.kind != &leases) timeline.say(server_name(server), describe(server, version));
    });
  }
  // An agent would draw this from outside the seed.
  servers[worker].put({&secrets, agent_namespace, "hubtether-tokens"},
                      {{"data", {{"_hash-key", base64_encode(std::string(32, 'k'))}}}});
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
