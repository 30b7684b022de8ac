// What people do to the sources: ConfigMaps and sets on the hubs, and ConfigMaps on the worker that go up.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// Where a downward object's source can live: in a ConfigMap with a mirror's label, or in a set.
struct Home {
  Rule rule;
  Key set = 0;
};

Key any_downward(Stage& stage) { return stage.random.below(stage.setup.downward); }

Home any_home(Stage& stage) {
  Rule rule = stage.random.pick(stage.setup.rules);
  if (rule == Rule::up) rule = Rule::red;
  return {rule, rule == Rule::sets ? stage.random.below(stage.setup.sets) : 0};
}

// Every source that may exist on a hub.
std::vector<Address> source_addresses(const Setup& setup) {
  std::vector<Address> addresses;
  addresses.reserve(setup.downward + setup.sets);
  for (Key key = 0; key < setup.downward; ++key) addresses.push_back(source_address(0, key));
  for (Key set = 0; set < setup.sets; ++set) addresses.push_back(set_address(set));
  return addresses;
}

std::vector<Home> homes_of(Stage& stage, HubId hub, Key key) {
  std::vector<Home> homes;
  if (const auto source = stage.world.source(hub, key).get(); source && source->rule) homes.push_back({*source->rule});
  for (Key set = 0; set < stage.setup.sets; ++set) {
    if (stage.world.set(hub, set).get().value_or(Set{}).contents.contains(key)) homes.push_back({Rule::sets, set});
  }
  return homes;
}

int content_in(Stage& stage, HubId hub, Key key, Home home) {
  return home.rule == Rule::sets ? stage.world.set(hub, home.set).get()->contents.at(key)
                                 : stage.world.source(hub, key).get()->content;
}

Address address_of(Key key, Home home) {
  return home.rule == Rule::sets ? set_address(home.set) : source_address(0, key);
}

void put(Stage& stage, HubId hub, Key key, Home home, int content) {
  if (home.rule == Rule::sets) {
    Set set = stage.world.set(hub, home.set).get().value_or(Set{});
    set.contents[key] = content;
    stage.world.set(hub, home.set).put(set);
  } else {
    const Slot<Source> slot = stage.world.source(hub, key);
    slot.put({content, home.rule, slot.get().value_or(Source{}).relocating});
  }
  mirror_later(stage, hub, address_of(key, home));
}

void remove(Stage& stage, HubId hub, Key key, Home home) {
  if (stage.random.one_in(4) == (home.rule == Rule::sets)) {
    stage.world.servers[hub].erase(address_of(key, home));
  } else if (home.rule == Rule::sets) {
    stage.world.set(hub, home.set).amend([&](Set& set) { set.contents.erase(key); });
  } else {
    stage.world.source(hub, key).amend([](Source& source) { source.rule.reset(); });
  }
  mirror_later(stage, hub, address_of(key, home));
}

template <typename Value>
void relocate_one(Stage& stage, const Slot<Value>& slot) {
  slot.amend([](Value& source) { source.relocating = true; });
  stage.within(10s, [&stage, slot] {
    stage.random.one_in(2) ? slot.erase() : slot.amend([](Value& source) { source.relocating = false; });
  });
}

}  // namespace

// Half of the runs keep all objects in one rule, so that a wipe takes more than ten of that rule's.
void create_sources(Stage& stage) {
  const bool spread = stage.random.one_in(2);
  const Home common = any_home(stage);
  for (Key key = 0; key < stage.setup.downward; ++key) {
    const Home home = spread ? any_home(stage) : Home{common.rule, key % std::max<Key>(stage.setup.sets, 1)};
    put(stage, stage.active, key, home, stage.new_content());
  }
  for (const Address& address : source_addresses(stage.setup)) {
    if (!stage.random.one_in(4)) mirror(stage, address);
  }
  for (Key key = stage.setup.downward; key < stage.setup.keys(); ++key) {
    stage.world.source(worker, key).put({stage.new_content(), Rule::up});
  }
}

// Now and then this gives an object a second source.
void edit(Stage& stage, HubId hub) {
  const Key key = any_downward(stage);
  const std::vector<Home> homes = homes_of(stage, hub, key);
  if (!homes.empty() && stage.random.one_in(3)) return remove(stage, hub, key, stage.random.pick(homes));
  const Home home = homes.empty() || stage.random.one_in(8) ? any_home(stage) : stage.random.pick(homes);
  put(stage, hub, key, home, stage.new_content());
}
void edit_active(Stage& stage) { edit(stage, stage.active); }
void edit_standby(Stage& stage) { edit(stage, other(stage.active)); }

// Someone puts back a content that either hub once had, in the place where the object now is or where it was.
void revert(Stage& stage) {
  const Key key = any_downward(stage);
  std::vector<std::pair<Home, int>> earlier;
  for (const Version& version : stage.world.store(stage.random.below(2)).history()) {
    const Kind* kind = version.address.kind;
    if (version.address == source_address(0, key)) {
      const Source source = Source::from_json(version.object);
      if (source.rule) earlier.emplace_back(Home{*source.rule}, source.content);
    } else if (kind == &sync_sets || kind == &selector_sync_sets) {
      const Set set = Set::from_json(version.object);
      if (set.contents.contains(key))
        earlier.emplace_back(Home{Rule::sets, key_of(version.address)}, set.contents.at(key));
    }
  }
  if (earlier.empty()) return;
  const auto [home, content] = stage.random.pick(earlier);
  const std::vector<Home> homes = homes_of(stage, stage.active, key);
  stage.say("object ", key, " is reverted to v", content);
  put(stage, stage.active, key, homes.empty() ? home : stage.random.pick(homes), content);
}

void edit_set_options(Stage& stage) {
  const Key key = stage.random.below(stage.setup.sets);
  stage.world.set(stage.active, key).amend([&](Set& set) {
    if (!set.applies || stage.random.one_in(3)) {
      set.applies = !set.applies;
    } else {
      set.upsert = !set.upsert;
    }
  });
  mirror_later(stage, stage.active, set_address(key));
}

// How people take an object out of a set without deleting it.
void drop_under_upsert(Stage& stage) {
  const HubId hub = stage.active;
  const Key key = stage.random.below(stage.setup.sets);
  const Slot<Set> slot = stage.world.set(hub, key);
  slot.amend([](Set& set) { set.upsert = true; });
  stage.within(1s, [&stage, slot] {
    slot.amend([](Set& set) {
      if (!set.contents.empty()) set.contents.erase(set.contents.begin());
    });
    stage.within(1s, [slot] { slot.amend([](Set& set) { set.upsert = false; }); });
  });
  mirror_later(stage, hub, set_address(key));
}

void edit_upward(Stage& stage) {
  const Slot<Source> slot = stage.world.source(worker, stage.setup.downward + stage.random.below(stage.setup.upward));
  if (stage.random.one_in(3)) return slot.erase();
  slot.put({stage.new_content(), stage.random.one_in(6) ? std::nullopt : std::optional(Rule::up)});
}

// To another rule or set. A new label takes one write; any other move takes two, in either order.
void move_object(Stage& stage) {
  const HubId hub = stage.active;
  const Key key = any_downward(stage);
  const std::vector<Home> homes = homes_of(stage, hub, key);
  if (homes.empty()) return;
  const Home from = stage.random.pick(homes), to = any_home(stage);
  const int content = stage.random.one_in(2) ? content_in(stage, hub, key, from) : stage.new_content();
  std::function<void()> first = [=, &stage] { put(stage, hub, key, to, content); };
  std::function<void()> second = [=, &stage] { remove(stage, hub, key, from); };
  if (address_of(key, from) == address_of(key, to)) return first();
  if (stage.random.one_in(2)) std::swap(first, second);
  first();
  stage.within(2s, second);
}

// The source returns about when its prune falls due: after a second, or at the end of the hold.
void delete_and_restore(Stage& stage) {
  const HubId hub = stage.active;
  const Key key = any_downward(stage);
  for (const Home home : homes_of(stage, hub, key)) remove(stage, hub, key, home);
  stage.after(stage.random.between(0s, stage.random.one_in(4) ? stage.setup.hold : 1200ms),
              [&stage, hub, key] { put(stage, hub, key, any_home(stage), stage.new_content()); });
}

// One source after another, all at once or so slowly that the deletions only just do not pause.
void wipe(Stage& stage) {
  const HubId hub = stage.random.one_in(3) ? other(stage.active) : stage.active;
  const Duration spacing = stage.random.up_to(950ms);
  Duration delay{};
  for (const Address& address : source_addresses(stage.setup)) {
    if (stage.world.store(hub).find(address) == nullptr || stage.random.one_in(12)) continue;
    stage.after(delay, [&stage, hub, address] { stage.world.servers[hub].erase(address); });
    delay += spacing;
  }
}

void relocate_source(Stage& stage) {
  const Address address = stage.random.pick(source_addresses(stage.setup));
  if (address.kind == &config_maps) return relocate_one(stage, stage.world.source(stage.active, key_of(address)));
  relocate_one(stage, stage.world.set(stage.active, key_of(address)));
}

// As a relocation does it, which may miss some.
void copy_sources(Stage& stage, HubId from) {
  for (const Address& address : source_addresses(stage.setup)) {
    if (stage.world.store(from).find(address) != nullptr && !stage.random.one_in(8)) copy_source(stage, from, address);
  }
}

void erase_sources(Stage& stage, HubId hub) {
  for (const Address& address : source_addresses(stage.setup)) stage.world.servers[hub].erase(address);
}

}  // namespace hubtether::sim
