#include "judge/status.h"

namespace hubtether::sim {
namespace {

constexpr Duration rounding = 1s;  // of a creationTimestamp

// The agent forgets a pin and a pause with its state.
bool is_forgotten(const World& world, const Version& request) {
  const Version* state = world.store(worker).find(state_address());
  return state == nullptr || state->born > request.born;
}

void check_pin(World& world, const ShownStatus& status) {
  std::optional<HubId> pinned;
  MonoTime lasts_until, ends_by;
  for (const Version* version : world.requests()) {
    const Request request = Request::from_json(version->object);
    if (request.type != "pin" && request.type != "unpin") continue;
    if (!request.answered) return;  // it may or may not have been carried out
    if (!request.executed) continue;
    pinned = request.type == "pin" ? std::optional(hub_called(request.hub)) : std::nullopt;
    lasts_until =
        is_forgotten(world, *version) ? MonoTime{} : version->previous->stored_at + request.duration - rounding;
    ends_by = version->stored_at + request.duration + rounding;
  }
  if (status.pin) {
    world.outcome.require(status.pin == pinned && world.now() < ends_by, Invariant::status, server_name(*status.pin),
                          " is pinned, though no request says so");
  } else if (pinned) {
    world.outcome.require(world.now() >= lasts_until, Invariant::status, "the pin on ", server_name(*pinned),
                          " ended early");
  }
}

}  // namespace

void check_status(World& world, const ShownStatus& status) {
  for (const auto& [from, to] : status.switches) {
    world.outcome.require(from != to, Invariant::status, "a new name for ", server_name(to), " counted as a switch");
  }
  check_pin(world, status);
  world.outcome.require(!is_paused(world) || !status.active || status.frozen, Invariant::status,
                        "the phase is not Frozen during a pause");
}

bool is_paused(const World& world) {
  MonoTime lasts_until;
  for (const Version* version : world.requests()) {
    const Request request = Request::from_json(version->object);
    if (request.type != "pause" && request.type != "resume") continue;
    const bool pauses = request.type == "pause" && request.executed && !is_forgotten(world, *version);
    lasts_until = pauses ? version->previous->stored_at + request.duration - rounding : MonoTime{};
  }
  return world.now() < lasts_until;
}

}  // namespace hubtether::sim
