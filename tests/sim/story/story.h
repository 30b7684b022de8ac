// The story of one run: a storm of changes and faults, the end of each of them, and then the demand for convergence.
#pragma once

#include "story/stage.h"

namespace hubtether::sim {

class Story {
 public:
  // Puts the first event on the timeline.
  Story(World& world, Network& network, Fleet& fleet, const Judge& judge);

  bool is_over() const { return over_; }

 private:
  void storm(int steps_left);
  void heal();
  void await_rest(MonoTime deadline, std::optional<std::uint64_t> writes_when_right);
  void hang_standby();
  void reload_until_synced(MonoTime deadline);
  std::string inspect();

  Stage stage_;
  World& world_;
  const Judge& judge_;
  std::vector<Step> steps_;
  bool over_ = false;
};

}  // namespace hubtether::sim
