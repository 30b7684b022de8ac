// Logs the election's decisions and emits Events for them. A decision is announced only after it is stored, so a crash
// cannot undo what an operator has seen.
#pragma once

#include "hubtether/daemon/events.h"
#include "hubtether/daemon/status.h"

namespace hubtether::daemon {

class Announcer {
 public:
  // All that it is given must outlive it.
  Announcer(const election::Settings& settings, election::Decision first, Events& events, Counters& counters)
      : settings_(settings), events_(events), counters_(counters), shown_(std::move(first)) {}

  void switched(state::Switch change) { unannounced_.push_back(std::move(change)); }

  // Each is true if the phase, the active hub or a verdict has changed.
  bool show_stored(election::Decision decision);
  bool show_unstored(election::Decision decision, const std::string& error);

  const election::Decision& shown() const { return shown_; }

 private:
  bool show(election::Decision decision);

  const election::Settings& settings_;
  Events& events_;
  Counters& counters_;
  election::Decision shown_;
  std::vector<state::Switch> unannounced_;
};

}  // namespace hubtether::daemon
