#include "hubtether/daemon/elector.h"

#include <algorithm>

namespace hubtether::daemon {
namespace {

election::Memory undated(election::Memory memory) {
  if (memory.followed && memory.followed->claim) memory.followed->claim->updated.reset();
  for (auto& [name, seen] : memory.hubs) {
    if (seen.claim) seen.claim->updated.reset();
  }
  return memory;
}

}  // namespace

Elector::Elector(election::Settings settings, std::vector<election::Observation> observations, bool paused)
    : settings_(std::move(settings)),
      observations_(std::move(observations)),
      decision_(election::decide(settings_, std::vector<election::Observation>(observations_.size()), {})),
      paused_(paused) {}

void Elector::observe(std::size_t hub, election::Observation observation) {
  observations_[hub] = election::succeed(observations_[hub], std::move(observation));
}

void Elector::apply_pause(const state::State& state) {
  if (!paused_ && !state.paused_until) return;
  const std::string pause = paused_ ? "paused by the config" : "paused until " + format_time(*state.paused_until);
  decision_.reason = pause + "; " + decision_.reason;
  if (decision_.active) decision_.phase = election::Phase::Frozen;
}

Elector::Effects Elector::decide(state::State& state, WallTime now) {
  Effects effects;
  if (state.pin &&
      (state.pin->until <= now || std::ranges::count(settings_.hubs, state.pin->hub, &election::Hub::name) == 0)) {
    effects.pin_ended.swap(state.pin);
    effects.changed = true;
  }
  if (state.paused_until && *state.paused_until <= now) {
    state.paused_until.reset();
    effects.changed = effects.pause_ended = true;
  }

  decision_ = election::decide(settings_, observations_, state.memory, state.pin ? state.pin->hub : "");
  apply_pause(state);
  if (decision_.memory != state.memory) {
    (undated(decision_.memory) == undated(state.memory) ? effects.redated : effects.changed) = true;
    state.memory = decision_.memory;
  }
  if (!decision_.active) return effects;
  effects.new_claim = state.serving && decision_.new_claim;

  if (const bool frozen = decision_.phase == election::Phase::Frozen; frozen != state.frozen_since.has_value()) {
    state.frozen_since = frozen ? std::optional(now) : std::nullopt;
    effects.changed = true;
  }
  if (const std::string& name = settings_.hubs[*decision_.active].name; !state.serving || state.serving->hub != name) {
    if (state.serving) {
      effects.switched = state.switches.emplace_back(state::Switch{now, state.serving->hub, name, decision_.reason});
      if (state.switches.size() > state::State::max_switches) state.switches.pop_front();
    }
    state.serving = {name, {now, effects.switched.has_value()}};
    effects.changed = true;
  }
  return effects;
}

}  // namespace hubtether::daemon
