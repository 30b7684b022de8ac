#include "simulation.h"

#include "story/story.h"

namespace hubtether::sim {
namespace {

constexpr int max_events = 500'000;  // a run takes about ten thousand

void play(World& world) {
  Judge judge(world);
  Network network(world);
  Fleet fleet(world, network, judge);
  const Story story(world, network, fleet, judge);
  for (int played = 0; !story.is_over() && !world.outcome.violation; ++played) {
    world.outcome.require(played < max_events, Invariant::health, "the agents never come to rest");
    world.timeline.step();
  }
}

}  // namespace

Outcome simulate(std::uint64_t seed, Plant plant, std::ostream* trace) {
  planted_fault = plant;
  World world(seed, trace);
  play(world);
  return world.outcome;
}

}  // namespace hubtether::sim
