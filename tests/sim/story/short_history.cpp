#include "story/short_history.h"

namespace hubtether::sim {
namespace {

constexpr HubId first_hub = 0, second_hub = 1;
constexpr Key changing = 0, constant = 1;  // so that no rule and no bundle is ever empty
constexpr Duration short_hold = 500ms, time_for_a_step = 1min;

// Each change is to a new version, to an earlier one, or to none.
std::vector<std::vector<int>> sequences(std::size_t max_changes) {
  std::vector<std::vector<int>> all{{1}};
  for (std::size_t next = 0; next < all.size() && all[next].size() <= max_changes; ++next) {
    for (int version = ShortHistory::absent; version <= std::ranges::max(all[next]) + 1; ++version) {
      std::vector<int> longer = all[next];
      longer.push_back(version);
      if (version != all[next].back()) all.push_back(std::move(longer));
    }
  }
  return all;
}

std::string name_of(int version) { return version == ShortHistory::absent ? "nothing" : sentence('v', version); }

}  // namespace

std::vector<ShortHistory> ShortHistory::all(std::size_t max_changes) {
  std::vector<ShortHistory> histories;
  for (const std::vector<int>& versions : sequences(max_changes)) {
    for (const Rule rule : {Rule::red, Rule::bundle, Rule::sets}) {
      for (std::size_t copied = 0; copied <= versions.size(); ++copied) {
        ShortHistory history{rule, versions, copied};
        histories.push_back(history);
        for (history.restart = 1; history.restart < history.steps().size(); ++*history.restart) {
          histories.push_back(history);
        }
      }
    }
  }
  return histories;
}

Setup ShortHistory::setup() const {
  Setup setup{.rules = {rule}, .downward = 2, .hold = short_hold};
  if (reads_sets(rule)) setup.add_sets(rule, 1);
  return setup;
}

std::vector<ShortStep> ShortHistory::steps() const {
  const int last = versions.back();
  std::vector<ShortStep> steps;
  steps.reserve(2 * versions.size() + 2);
  for (const int version : versions) steps.push_back({first_hub, version, version});
  for (std::size_t i = 0; i < copied; ++i) steps.push_back({second_hub, versions[i], last});
  steps.push_back({second_hub, std::nullopt, last, true});

  // The worker stays as it is until the new Active has what it has, and follows it from then on.
  bool caught_up = (copied > 0 ? versions[copied - 1] : absent) == last;
  for (std::size_t i = copied; i < versions.size(); ++i) {
    caught_up |= versions[i] == last;
    steps.push_back({second_hub, versions[i], caught_up ? versions[i] : last, true});
  }
  const int before_last = versions.size() > 1 ? versions[versions.size() - 2] : absent;
  steps.push_back({second_hub, before_last, before_last});
  return steps;
}

ShortStory::ShortStory(const ShortHistory& history, World& world, Fleet& fleet, const Judge& judge)
    : history_(history), world_(world), fleet_(fleet), judge_(judge), steps_(history.steps()) {
  for (const HubId hub : world.setup.hubs) {
    world.record(hub).put({Claim{first_hub, world.store(first_hub).clock().seconds - 60}});
    put(hub, ShortHistory::absent);
  }
  fleet.start(fleet.nodes().front());
  take_step();
}

void ShortStory::put(HubId hub, int version) {
  if (reads_sets(history_.rule)) {
    Set set{.contents = {{constant, 1}}};
    if (version != ShortHistory::absent) set.contents[changing] = version;
    return world_.set(hub, world_.setup.sets.front()).put(set);
  }
  world_.source(hub, constant).put({1, history_.rule});
  const Slot<Source> source = world_.source(hub, changing);
  version != ShortHistory::absent ? source.put({version, history_.rule}) : source.erase();
}

int ShortStory::on_worker() const {
  const Version* copy = world_.store(worker).find(copy_address(worker, changing));
  return copy != nullptr ? Copy::from_json(copy->object).content : ShortHistory::absent;
}

void ShortStory::take_step() {
  const std::size_t index = next_++;
  if (is_over()) return;
  const ShortStep& step = steps_[index];
  if (index == history_.restart) fleet_.start(fleet_.nodes().front());
  world_.timeline.say("--", server_name(step.hub), step.version ? " gets " + name_of(*step.version) : " is promoted",
                      "; the worker must have ", name_of(step.expected));
  if (step.version) put(step.hub, *step.version);
  if (!step.version) world_.record(step.hub).put({Claim{step.hub, world_.store(step.hub).clock().seconds}});
  await_worker(world_.now());
}

bool ShortStory::is_ready_for_next_step(MonoTime from) const {
  const std::size_t index = next_ - 1;
  if (world_.store(worker).find(copy_address(worker, constant)) == nullptr) return false;
  return (!steps_[index].must_last && index != history_.restart) || judge_.holds_checked_at() > from + short_hold;
}

void ShortStory::await_worker(MonoTime from) {
  world_.timeline.after(100ms, [this, from] {
    const int expected = steps_[next_ - 1].expected,
              before = next_ > 1 ? steps_[next_ - 2].expected : ShortHistory::absent;
    const int actual = on_worker();
    world_.outcome.require(actual == expected || actual == before, Invariant::rollback, "the worker went from ",
                           name_of(before), " to ", name_of(actual), " in step ", next_);
    if (actual == expected && is_ready_for_next_step(from)) return take_step();
    world_.outcome.require(world_.now() < from + time_for_a_step, Invariant::convergence,
                           "the worker never came to rest with ", name_of(expected), " in step ", next_);
    await_worker(from);
  });
}

}  // namespace hubtether::sim
