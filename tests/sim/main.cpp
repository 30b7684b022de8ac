// Runs seeds or short histories on every core, and reports what broke and what was exercised.
#include <algorithm>
#include <atomic>
#include <iomanip>
#include <iostream>
#include <thread>
#include <vector>

#include "hubtether/core/text.h"
#include "simulation.h"

namespace hubtether::sim {
namespace {

constexpr std::string_view usage =
    R"(Usage: simulator [--genre GENRE] [--seeds COUNT] [--from SEED] [--threads COUNT] [--plant FAULT]
       simulator --histories CHANGES [--threads COUNT] [--plant FAULT]
       simulator [--genre GENRE | --histories CHANGES] --replay NUMBER [--plant FAULT]

  --genre GENRE        What the seeds' stories are about: sources (default) or rollouts
  --seeds COUNT        Run this many seeds (default 1000)
  --from SEED          Start at this seed (default 1)
  --histories CHANGES  Run every short history with up to this many changes (1 to 5), and no seeds
  --threads COUNT      Run this many at once (default: one for each core)
  --replay NUMBER      Run one seed or history, with a trace
  --plant FAULT        Leave out one safeguard, and stop once its invariant breaks:
                       fence, freeze, memory, hold, mass-limit, lease, relist, proof, guard, replay or clinging;
                       for rollouts, revision
)";

constexpr std::uint64_t longest_history = 5;
constexpr std::size_t max_failures_shown = 50;
constexpr std::uint64_t seeds_that_see_everything = 200;

struct Planted {
  std::string_view name;
  Plant plant;
  Invariant breaks;
};
constexpr std::array plants{
    Planted{"fence", Plant::fence, Invariant::fence},
    Planted{"freeze", Plant::freeze, Invariant::phase},
    Planted{"memory", Plant::memory, Invariant::election},
    Planted{"hold", Plant::hold, Invariant::deletion},
    Planted{"mass-limit", Plant::mass_limit, Invariant::deletion},
    Planted{"lease", Plant::lease, Invariant::one_writer},
    Planted{"relist", Plant::relist, Invariant::convergence},
    Planted{"proof", Plant::proof, Invariant::proof},
    Planted{"guard", Plant::guard, Invariant::rollback},
    Planted{"replay", Plant::replay, Invariant::rollback},
    Planted{"clinging", Plant::clinging, Invariant::wrong_hold},
    Planted{"revision", Plant::revision, Invariant::revision},
};

struct Options {
  std::string_view program;
  std::uint64_t seeds = 1000, from = 1;
  std::uint64_t threads = std::max(std::thread::hardware_concurrency(), 1U);
  Genre genre = Genre::sources;
  bool replay = false;
  const Planted* planted = nullptr;
  std::uint64_t changes = 0;
  std::vector<ShortHistory> histories;  // with any, a run's number counts these and is no seed

  const char* noun() const { return histories.empty() ? "seed" : "history"; }
  Outcome run(std::uint64_t number, Plant plant, std::ostream* trace = nullptr) const {
    return histories.empty() ? simulate(genre, number, plant, trace) : simulate(histories.at(number - 1), plant, trace);
  }
};

std::optional<Options> parse_options(const std::vector<std::string_view>& arguments) {
  if (arguments.size() % 2 == 0) return std::nullopt;
  Options options{arguments[0]};
  for (std::size_t i = 1; i < arguments.size(); i += 2) {
    const std::string_view flag = arguments[i];
    const auto number = parse_unsigned(arguments[i + 1]);
    const auto* const planted = std::ranges::find(plants, arguments[i + 1], &Planted::name);
    if (flag == "--plant" && planted != plants.end()) {
      options.planted = planted;
    } else if (flag == "--genre" && (arguments[i + 1] == "sources" || arguments[i + 1] == "rollouts")) {
      options.genre = arguments[i + 1] == "sources" ? Genre::sources : Genre::rollouts;
    } else if (flag == "--seeds" && number > 0U) {
      options.seeds = *number;
    } else if (flag == "--histories" && number > 0U && number <= longest_history) {
      options.changes = *number;
    } else if (flag == "--threads" && number > 0U) {
      options.threads = *number;
    } else if ((flag == "--from" || flag == "--replay") && number) {
      options.from = *number;
      options.replay |= flag == "--replay";
    } else {
      return std::nullopt;
    }
  }
  if (options.changes == 0) return options;
  options.histories = ShortHistory::all(options.changes);
  if (options.from == 0 || options.from > options.histories.size()) return std::nullopt;
  options.seeds = options.histories.size() - options.from + 1;
  return options;
}

void report(const Options& options, std::uint64_t seed, const Violation& violation) {
  std::cout << options.noun() << ' ' << seed << " breaks "
            << invariant_names.at(static_cast<std::size_t>(violation.invariant)) << ": " << violation.what << "\n  "
            << options.program;
  if (options.changes > 0) std::cout << " --histories " << options.changes;
  if (options.genre == Genre::rollouts) std::cout << " --genre rollouts";
  std::cout << " --replay " << seed;
  if (options.planted != nullptr) std::cout << " --plant " << options.planted->name;
  std::cout << '\n';
}

bool replay(const Options& options) {
  const Plant plant = options.planted != nullptr ? options.planted->plant : Plant::none;
  const Outcome outcome = options.run(options.from, plant, &std::cout);
  if (outcome.violation) report(options, options.from, *outcome.violation);
  return !outcome.violation;
}

bool run_planted(const Options& options) {
  for (std::uint64_t seed = options.from; seed - options.from < options.seeds; ++seed) {
    const auto violation = options.run(seed, options.planted->plant).violation;
    if (!violation || violation->invariant != options.planted->breaks) continue;
    if (options.run(seed, Plant::none).violation) continue;  // the fault is not to blame
    report(options, seed, *violation);
    return false;
  }
  std::cout << "the planted fault went unnoticed\n";
  return true;
}

std::vector<Outcome> simulate_all(const Options& options) {
  std::vector<Outcome> outcomes(options.seeds);
  std::atomic<std::uint64_t> next = 0;
  std::vector<std::thread> threads(std::min(options.threads, options.seeds));
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (std::uint64_t i = next++; i < options.seeds; i = next++) {
        outcomes[i] = options.run(options.from + i, Plant::none);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return outcomes;
}

bool run_batch(const Options& options) {
  Tally total{};
  std::uint64_t seed = options.from, failures = 0;
  for (const Outcome& outcome : simulate_all(options)) {
    if (outcome.violation && ++failures <= max_failures_shown) report(options, seed, *outcome.violation);
    std::ranges::transform(total, outcome.tally, total.begin(), std::plus());
    ++seed;
  }
  if (options.changes > 0) {
    std::cout << options.seeds << " histories, " << failures << " failed\n";
    return failures == 0;
  }
  bool too_tame = false;
  for (std::size_t event = 0; event < total.size(); ++event) {
    if (genre_of(static_cast<Event>(event)) != options.genre) continue;
    too_tame |= total.at(event) == 0 && options.seeds >= seeds_that_see_everything;
    std::cout << std::setw(9) << total.at(event) << "  " << event_names.at(event) << '\n';
  }
  std::cout << options.seeds << " seeds, " << failures << " failed\n";
  if (too_tame) std::cout << "an event never occurred, so these seeds prove less than they should\n";
  return failures == 0 && !too_tame;
}

}  // namespace
}  // namespace hubtether::sim

int main(int argc, char** argv) {
  namespace sim = hubtether::sim;
  const auto options = sim::parse_options({argv, argv + argc});
  if (!options) {
    std::cerr << sim::usage;
    return 2;
  }
  const auto run = options->replay ? sim::replay : options->planted != nullptr ? sim::run_planted : sim::run_batch;
  return run(*options) ? 0 : 1;
}
