// What the steps of a story act on, and the few things that they share.
#pragma once

#include "host/fleet.h"

namespace hubtether::sim {

inline constexpr Duration longest_fault = 25s;  // more than the Lease lasts

// The changes on one hub that a stalled copier has yet to bring to a standby, oldest first.
struct Backlog {
  HubId from = 0;
  bool is_late = false;  // it goes on after a promotion; otherwise what it has yet to copy is then lost
  std::deque<const Version*> versions;
};

class Stage {
 public:
  Stage(World& played_in, Network& played_on, Fleet& played_by)
      : world(played_in), network(played_on), fleet(played_by) {}

  // The rest of a change, or the end of a fault. Healing waits for these.
  void after(Duration delay, std::function<void()> action) {
    ++unfinished_;
    world.timeline.after(delay, [this, rest = std::move(action)] {
      --unfinished_;
      rest();
    });
  }
  void within(Duration most, std::function<void()> action) { after(random.up_to(most), std::move(action)); }

  // Draws the length of a fault, and says in the trace what it is.
  template <typename... Parts>
  MonoTime fault_until(const Parts&... what) {
    const Duration length = random.one_in(2) ? random.between(0s, longest_fault) : random.up_to(5s);
    say(what..., " for ", to_seconds(length), " s");
    calm_at_ = std::max(calm_at_, world.now() + length);
    return world.now() + length;
  }
  bool is_calm() const { return unfinished_ == 0 && world.now() >= calm_at_; }

  std::vector<HubId> standbys() const {
    std::vector<HubId> hubs = setup.hubs;
    std::erase(hubs, active);
    return hubs;
  }
  HubId any_standby() { return random.pick(standbys()); }
  HubId any_hub() { return random.pick(setup.hubs); }
  ServerId any_server() { return random.one_in(3) ? worker : any_hub(); }

  int new_content() { return ++contents_; }
  int new_number() { return ++numbers_; }  // for a name; all have four digits, so they sort by age

  template <typename... Parts>
  void say(const Parts&... parts) const {
    world.timeline.say("--", parts...);
  }

  World& world;
  Network& network;
  Fleet& fleet;
  Random& random = world.random;
  const Setup& setup = world.setup;

  HubId active = 0;  // where people work, whatever the claims say
  bool relocating = false;
  ByHub<std::optional<Backlog>> backlogs;  // by standby

 private:
  int contents_ = 0, numbers_ = 1000, unfinished_ = 0;
  MonoTime calm_at_;
};

// One change or fault. To add one, write the function and list it in steps_for() in story.cpp.
using Step = void (*)(Stage&);

}  // namespace hubtether::sim
