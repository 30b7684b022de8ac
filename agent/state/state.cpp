#include "hubtether/state/state.h"

#include <algorithm>

namespace hubtether::state {

void adopt_hub_names(State& state, const election::Settings& settings) {
  const auto rename = [&](std::string& name) {
    if (const auto hub = election::recognise(settings, state.memory, name)) {
      name = settings.hubs[*hub].name;
    } else if (std::ranges::count(settings.hubs, name, &election::Hub::name) > 0) {
      name += " (removed)";  // it has left the config, and must not pass for the hub that now has its name
    }
  };
  if (state.serving) rename(state.serving->hub);
  if (state.pin) rename(state.pin->hub);
  rename(state.ledger.hub);
  state.memory = election::with_present_names(settings, state.memory);
}

}  // namespace hubtether::state
