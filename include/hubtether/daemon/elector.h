// Runs the election on the latest read of each hub, and keeps the stored state in step with its decisions. Pure.
#pragma once

#include "hubtether/state/state.h"

namespace hubtether::daemon {

class Elector {
 public:
  // What a decision did to the state.
  struct Effects {
    bool changed = false;    // it must be stored before the next write
    bool redated = false;    // only the date of a claim changed, which no write depends on
    bool new_claim = false;  // on the hub in use
    std::optional<state::Switch> switched;
    std::optional<state::Pin> pin_ended;
    bool pause_ended = false;
  };

  // `observations` is parallel to the settings' hubs. `paused` is the config's.
  Elector(election::Settings settings, std::vector<election::Observation> observations, bool paused = false);

  void observe(std::size_t hub, election::Observation observation);
  Effects decide(state::State& state, WallTime now);

  const election::Settings& settings() const { return settings_; }
  const election::Observation& observation(std::size_t hub) const { return observations_[hub]; }
  const election::Decision& decision() const { return decision_; }

 private:
  void apply_pause(const state::State& state);

  election::Settings settings_;
  std::vector<election::Observation> observations_;
  election::Decision decision_;
  bool paused_;
};

}  // namespace hubtether::daemon
