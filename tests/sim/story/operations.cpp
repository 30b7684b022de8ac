// What supervisors and operators do to the agents: signals, reloads and requests.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

void submit(Stage& stage, const Request& request) {
  const Address address{&config_maps, agent_namespace, sentence(stage.new_number(), '-', request.type)};
  Slot<Request>(stage.world.servers[worker], address).put(request);
}

// An operator waits for the answer before asking again.
bool is_unanswered(const Stage& stage, std::initializer_list<std::string_view> types) {
  return std::ranges::any_of(stage.world.requests(), [&](const Version* version) {
    const Request request = Request::from_json(version->object);
    return !request.answered && std::ranges::count(types, request.type) > 0;
  });
}

void approve_if(Stage& stage, const std::function<bool(const Hold&)>& is_chosen) {
  if (is_unanswered(stage, {"approve"})) return;
  Request request{"approve"};
  std::ranges::copy_if(stage.world.holds(), std::back_inserter(request.holds), is_chosen);
  if (!request.holds.empty()) submit(stage, request);
}

bool may_change_pin(const Stage& stage) { return !is_unanswered(stage, {"pin", "unpin"}); }

}  // namespace

void crash(Stage& stage) {
  Node& node = stage.fleet.victim();
  stage.say(node.instance->name(), " is killed");
  stage.fleet.start(node);
}

// Its supervisor starts another, and kills this one if it is still there.
void terminate(Stage& stage) {
  Node& node = stage.fleet.victim();
  stage.say(node.instance->name(), " gets SIGTERM");
  node.instance->terminate();
  stage.within(10s, [&stage, &node] {
    stage.say(node.instance->name(), " is replaced");
    stage.fleet.start(node);
  });
}

void stall(Stage& stage) {
  Instance& instance = *stage.fleet.victim().instance;
  instance.pause_until(stage.fault_until(instance.name(), " is paused"));
}

// A running agent would store it again.
void lose_state(Stage& stage) {
  stage.say("every agent is killed, and the state is deleted");
  stage.fleet.stop_until(stage.world.now());
  stage.world.servers[worker].erase(state_address());
}

void reload(Stage& stage) {
  Settings& settings = stage.fleet.settings();
  if (stage.random.one_in(2)) {
    const HubId hub = stage.any_hub();
    settings.hub_names.at(hub) = sentence(server_name(hub), '.', stage.new_number());
  } else if (stage.random.one_in(2)) {
    settings.concurrency = settings.concurrency == 1 ? 8 : 1;
  } else {
    settings.extra_hold = settings.extra_hold == 0s ? 1s : 0s;
  }
  stage.say("the config now has ", settings.hub_names[0], ", ", settings.hub_names[1], ", ",
            stage.setup.hubs.size() > 2 ? settings.hub_names[2] + ", " : "", "concurrency ", settings.concurrency,
            ", hold ", (stage.setup.hold + settings.extra_hold) / 1s, " s");
  for (Node& node : stage.fleet.nodes()) node.instance->reload();
}

void approve(Stage& stage) {
  approve_if(stage, [&](const Hold& hold) { return !stage.random.one_in(hold.prunes ? 4 : 2); });
}

void approve_untimed(Stage& stage) {
  approve_if(stage, [](const Hold& hold) { return !hold.timed; });
}

void pin(Stage& stage) {
  if (!may_change_pin(stage)) return;
  const std::string hub = stage.fleet.settings().hub_names.at(stage.any_hub());
  submit(stage, {"pin", hub, stage.random.pick(std::array<Duration, 3>{3s, 15s, 1h})});
}

// The Active changes meanwhile, so the end of the pin is a switch to a hub that has moved on.
void restart_during_pin(Stage& stage) {
  pin(stage);
  stage.within(3s, [&stage] { stage.random.one_in(2) ? revert(stage) : edit_active(stage); });
  stage.within(3s, [&stage] { stage.random.one_in(2) ? crash(stage) : terminate(stage); });
}

void unpin(Stage& stage) {
  if (may_change_pin(stage)) submit(stage, {"unpin"});
}

// It runs out, unless the operator resumes first.
void pause_worker(Stage& stage) {
  if (is_unanswered(stage, {"pause", "resume"})) return;
  submit(stage, {.type = "pause", .duration = stage.random.pick(std::array<Duration, 2>{3s, 15s})});
  if (stage.random.one_in(2)) return;
  stage.within(10s, [&stage] {
    if (!is_unanswered(stage, {"pause", "resume"})) submit(stage, {"resume"});
  });
}

}  // namespace hubtether::sim
