#include "simulation.h"

#include "story/story.h"

namespace hubtether::sim {
namespace {

constexpr int max_events = 500'000;  // a run takes about ten thousand

template <typename Tell>
Outcome play(World& world, Plant plant, Tell tell) {
  planted_fault = plant;
  {
    Judge judge(world);
    Network network(world);
    Fleet fleet(world, network, judge);
    const auto story = tell(network, fleet, judge);
    for (int played = 0; !story->is_over() && !world.outcome.violation; ++played) {
      world.outcome.require(played < max_events, Invariant::health, "the agents never come to rest");
      world.timeline.step();
    }
  }
  return world.outcome;  // only now, as an agent may fail to stop
}

}  // namespace

Outcome simulate(Genre genre, std::uint64_t seed, Plant plant, std::ostream* trace) {
  World world(seed, trace, genre);
  return play(world, plant, [&](Network& network, Fleet& fleet, const Judge& judge) {
    return std::make_unique<Story>(world, network, fleet, judge);
  });
}

Outcome simulate(const ShortHistory& history, Plant plant, std::ostream* trace) {
  World world(1, trace, history.setup());
  return play(world, plant, [&](Network& /*network*/, Fleet& fleet, const Judge& judge) {
    return std::make_unique<ShortStory>(history, world, fleet, judge);
  });
}

}  // namespace hubtether::sim
