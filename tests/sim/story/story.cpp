#include "story/story.h"

#include "story/steps.h"

namespace hubtether::sim {
namespace {

constexpr int storm_steps = 32;
constexpr Duration inspection_interval = 3s;
constexpr Duration time_to_converge = 4min;  // a silent watch may last for two of them
constexpr Duration reload_interval = 2s;     // less than election.timeout

// Each run leaves out half of the kinds of fault, so that the others come often enough to collide.
std::vector<Step> steps_for(const Setup& setup, Random& random) {
  std::vector<Step> steps{edit_active, edit_active, setup.apps > 0 ? roll_back : move_object};
  const auto perhaps = [&](std::initializer_list<Step> optional) {
    std::ranges::copy_if(optional, std::back_inserter(steps), [&](Step) { return random.one_in(2); });
  };
  if (setup.apps > 0) {
    perhaps(
        {edit_standby, withdraw, withdraw, wipe, set_and_ship, unset_value, drift_application, pause_sync, relocate});
  } else {
    perhaps({edit_standby, delete_and_restore, wipe, relocate_source, drift, pause_sync, relocate, revert, add_note});
  }
  perhaps({stall_copier, take_over_behind});
  perhaps({cut_server, cut_active, cut_node, slow_down, throttle, fail_later_pages});
  perhaps({hold_back_watch, hold_back_watch, silence_watch, end_watch, compact});
  perhaps({crash, terminate, stall, reload, approve});
  if (random.one_in(3)) steps.insert(steps.end(), {random.one_in(2) ? pin : restart_during_pin, unpin});
  for (const Step rare : {pause_worker, restore_hub, sleep_through_changes, lose_state}) {
    if (random.one_in(4)) steps.push_back(rare);
  }
  if (!setup.sets.empty()) perhaps({edit_set_options});
  if (setup.has(Rule::sets)) perhaps({drop_under_upsert});
  if (setup.has(Rule::up)) {
    steps.push_back(edit_upward);
    perhaps({mirror_uploads});
  }
  if (setup.claims) {
    steps.insert(steps.end(), {fail_over, fail_over});
    perhaps({fail_over, drop_claim, promote_again});
    if (setup.apps > 0) perhaps({take_over_without_value});
  } else {
    steps.push_back(relocate);
  }
  return steps;
}

std::string describe(const Setup& setup) {
  std::string line = "rules";
  for (const Rule rule : setup.rules) line += sentence(' ', rule_name(rule));
  return sentence(line, "; ", setup.downward, " objects down, ", setup.upward, " up; ", setup.hubs.size(), " hubs; ",
                  setup.agents, " agents; hold ", setup.hold / 1s, " s, of rollbacks ",
                  setup.rollback_hold ? sentence(*setup.rollback_hold / 1s, " s") : "never",
                  setup.apps > 0 ? sentence("; ", setup.apps, " applications") : "", setup.adopt ? "; adopt" : "",
                  setup.distant_worker ? "; a distant worker" : "");
}

}  // namespace

Story::Story(World& world, Network& network, Fleet& fleet, const Judge& judge)
    : stage_(world, network, fleet), world_(world), judge_(judge), steps_(steps_for(world.setup, world.random)) {
  stage_.say(describe(world.setup));
  create_records(stage_);
  create_sources(stage_);
  if (world.setup.apps > 0) create_applications(stage_);
  fleet.settings().concurrency = world.random.one_in(2) ? 1 : 8;
  for (Node& node : fleet.nodes()) fleet.start(node);
  world.timeline.after(world.random.up_to(2s), [this] { storm(storm_steps); });
}

void Story::storm(int steps_left) {
  world_.random.pick(steps_)(stage_);
  world_.timeline.after(world_.random.up_to(8s),
                        [this, steps_left] { steps_left > 1 ? storm(steps_left - 1) : heal(); });
}

void Story::heal() {
  if (!stage_.is_calm()) return world_.timeline.after(500ms, [this] { heal(); });
  stage_.say("every fault has ended");
  mend_claims(stage_);
  if (world_.setup.apps > 0) mend_value(stage_);
  await_rest(world_.now() + time_to_converge, std::nullopt);
}

// The operator removes a pin, and approves the holds that no timer ends, once the judge has found them right. Returns
// what is still wrong.
std::string Story::inspect() {
  Node* leader = stage_.fleet.leader();
  const ShownStatus status = leader != nullptr ? leader->instance->status() : ShownStatus{};
  if (world_.now() - judge_.holds_checked_at() < inspection_interval) approve_untimed(stage_);
  if (status.pin) unpin(stage_);
  if (status.pin || !status.follows(stage_.active)) return sentence("no agent follows ", server_name(stage_.active));
  return judge_.difference_from(stage_.active);
}

// All must be right at two inspections in a row, with no write between them.
void Story::await_rest(MonoTime deadline, std::optional<std::uint64_t> writes_when_right) {
  const std::string wrong = inspect();
  const std::uint64_t writes = world_.outcome.total(Event::write_sent);
  if (wrong.empty() && writes == writes_when_right) {
    if (!world_.setup.distant_worker && world_.random.one_in(8)) return hang_standby();
    over_ = true;
    return;
  }
  world_.outcome.require(world_.now() < deadline, Invariant::convergence,
                         wrong.empty() ? "the writes never end" : wrong);
  world_.timeline.after(inspection_interval, [this, deadline, right = wrong.empty(), writes] {
    await_rest(deadline, right ? std::optional(writes) : std::nullopt);
  });
}

// An epilogue: a change must get through while the standby hangs and reloads keep coming.
void Story::hang_standby() {
  const HubId standby = stage_.any_standby();
  stage_.say(server_name(standby), " hangs for good");
  for (Node& node : stage_.fleet.nodes()) {
    stage_.network.cut(node.links.at(standby), world_.now() + 2 * time_to_converge, false);
  }
  reload(stage_);
  world_.timeline.after(reload_interval / 2,
                        [this] { world_.source(stage_.active, 0).put({stage_.new_content(), Rule::red}); });
  reload_until_synced(world_.now() + time_to_converge);
}

void Story::reload_until_synced(MonoTime deadline) {
  world_.timeline.after(reload_interval, [this, deadline] {
    const std::string wrong = inspect();
    over_ = wrong.empty();
    world_.outcome.require(over_ || world_.now() < deadline, Invariant::convergence, wrong, ", amid reloads");
    reload(stage_);
    reload_until_synced(deadline);
  });
}

}  // namespace hubtether::sim
