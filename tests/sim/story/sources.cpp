// What people do to the sources: ConfigMaps and sets on the hubs, and ConfigMaps on the worker that go up.
#include "story/steps.h"

namespace hubtether::sim {
namespace {

// Where a downward object's source lives: in a ConfigMap with a mirror's label, in a set or in a bundle.
struct Home {
  Rule rule;
  Address address;
};

Key any_downward(Stage& stage) { return stage.random.below(stage.setup.downward); }

std::vector<Address> sets_of(const Setup& setup, Rule rule) {
  std::vector<Address> sets = setup.sets;
  std::erase_if(sets, [&](const Address& set) { return Set::rule_at(set) != rule; });
  return sets;
}

Rule any_downward_rule(Stage& stage) {
  const Rule rule = stage.random.pick(stage.setup.rules);
  return rule == Rule::up || stage.setup.apps > 0 ? Rule::red : rule;
}

Home home_in(Stage& stage, Rule rule, Key key) {
  return {rule, reads_sets(rule) ? stage.random.pick(sets_of(stage.setup, rule)) : source_address(0, key)};
}
Home any_home(Stage& stage, Key key) { return home_in(stage, any_downward_rule(stage), key); }

// The home that this version of a source gives the object, and the content.
std::optional<std::pair<Home, int>> offer_in(const Version& version, Key key) {
  if (Set::is_at(version.address)) {
    const Set set = Set::from_json(version.object);
    if (set.contents.contains(key)) return {{{Set::rule_at(version.address), version.address}, set.contents.at(key)}};
  } else if (version.address == source_address(0, key)) {
    const Source source = Source::from_json(version.object);
    if (source.rule) return {{{*source.rule, version.address}, source.content}};
  }
  return std::nullopt;
}

std::vector<Home> homes_of(Stage& stage, HubId hub, Key key) {
  std::vector<Home> homes;
  for (const Address& address : source_addresses(stage.setup)) {
    const Version* version = stage.world.store(hub).find(address);
    if (const auto offer = version != nullptr ? offer_in(*version, key) : std::nullopt) homes.push_back(offer->first);
  }
  return homes;
}

void put(Stage& stage, HubId hub, Key key, const Home& home, int content) {
  if (reads_sets(home.rule)) {
    Set set = stage.world.set(hub, home.address).get().value_or(Set{});
    set.contents[key] = content;
    stage.world.set(hub, home.address).put(set);
  } else {
    Source source = stage.world.source(hub, key).get().value_or(Source{});
    source.content = content;
    source.rule = home.rule;
    stage.world.source(hub, key).put(source);
  }
  mirror_later(stage, hub, home.address);
}

void remove(Stage& stage, HubId hub, Key key, const Home& home) {
  const Slot<Set> set = stage.world.set(hub, home.address);
  // A bundle with no manifest in it would be a mistake.
  const bool is_last = home.rule == Rule::bundle && set.get().value_or(Set{}).contents.size() < 2;
  if (is_last || stage.random.one_in(4) == reads_sets(home.rule)) {
    stage.world.servers[hub].erase(home.address);
  } else if (reads_sets(home.rule)) {
    set.amend([&](Set& value) { value.contents.erase(key); });
  } else {
    stage.world.source(hub, key).amend([](Source& source) { source.rule.reset(); });
  }
  mirror_later(stage, hub, home.address);
}

template <typename Value>
void relocate_one(Stage& stage, const Slot<Value>& slot) {
  slot.amend([](Value& source) { source.relocating = true; });
  stage.within(10s, [&stage, slot] {
    stage.random.one_in(2) ? slot.erase() : slot.amend([](Value& source) { source.relocating = false; });
  });
}

}  // namespace

std::vector<Address> source_addresses(const Setup& setup) {
  std::vector<Address> addresses = setup.sets;
  for (Key key = 0; key < setup.downward; ++key) addresses.push_back(source_address(0, key));
  for (App app = 0; app < setup.apps; ++app) {
    for (int number = 1; number <= last_revision; ++number) addresses.push_back(setup.revision_address(app, number));
  }
  return addresses;
}

// Half of the runs keep all objects in one rule, so that a wipe takes more than ten of that rule's.
void create_sources(Stage& stage) {
  const bool spread = stage.random.one_in(2);
  const Rule common = any_downward_rule(stage);
  for (Key key = 0; key < stage.setup.downward; ++key) {
    put(stage, stage.active, key, spread ? any_home(stage, key) : home_in(stage, common, key), stage.new_content());
  }
  for (const Address& address : source_addresses(stage.setup)) {
    for (const HubId standby : stage.standbys()) {
      if (!stage.random.one_in(4)) mirror(stage, standby, address);
    }
  }
  for (Key key = stage.setup.downward; key < stage.setup.keys(); ++key) {
    stage.world.source(worker, key).put({stage.new_content(), Rule::up});
  }
}

// Now and then this gives an object a second source.
void edit(Stage& stage, HubId hub) {
  if (stage.setup.apps > 0 && !stage.random.one_in(8)) return edit_application(stage, hub);
  const Key key = any_downward(stage);
  const std::vector<Home> homes = homes_of(stage, hub, key);
  if (!homes.empty() && stage.random.one_in(3)) return remove(stage, hub, key, stage.random.pick(homes));
  const Home home = homes.empty() || stage.random.one_in(8) ? any_home(stage, key) : stage.random.pick(homes);
  put(stage, hub, key, home, stage.new_content());
}
void edit_active(Stage& stage) { edit(stage, stage.active); }
void edit_standby(Stage& stage) { edit(stage, stage.any_standby()); }

// Someone puts back a content that some hub once had, in the place where the object now is or where it was.
void revert(Stage& stage) {
  if (stage.setup.apps > 0) return stage.random.one_in(3) ? withdraw(stage) : roll_back(stage);
  const Key key = any_downward(stage);
  std::vector<std::pair<Home, int>> earlier;
  for (const Version& version : stage.world.store(stage.any_hub()).history()) {
    if (auto offer = offer_in(version, key)) earlier.push_back(std::move(*offer));
  }
  if (earlier.empty()) return;
  const auto [home, content] = stage.random.pick(earlier);
  const std::vector<Home> homes = homes_of(stage, stage.active, key);
  stage.say("object ", key, " is reverted to v", content);
  put(stage, stage.active, key, homes.empty() ? home : stage.random.pick(homes), content);
}

void add_note(Stage& stage) {
  const Key key = any_downward(stage);
  stage.world.source(stage.active, key).amend([&](Source& source) { source.note = stage.new_number(); });
  mirror_later(stage, stage.active, source_address(0, key));
}

void edit_set_options(Stage& stage) {
  const Address address = stage.random.pick(stage.setup.sets);
  stage.world.set(stage.active, address).amend([&](Set& set) {
    if (!set.applies || Set::rule_at(address) == Rule::bundle || stage.random.one_in(3)) {
      set.applies = !set.applies;
    } else {
      set.upsert = !set.upsert;
    }
  });
  mirror_later(stage, stage.active, address);
}

// How people take an object out of a set without deleting it.
void drop_under_upsert(Stage& stage) {
  const HubId hub = stage.active;
  const Address address = stage.random.pick(sets_of(stage.setup, Rule::sets));
  const Slot<Set> slot = stage.world.set(hub, address);
  slot.amend([](Set& set) { set.upsert = true; });
  stage.within(1s, [&stage, slot] {
    slot.amend([](Set& set) {
      if (!set.contents.empty()) set.contents.erase(set.contents.begin());
    });
    stage.within(1s, [slot] { slot.amend([](Set& set) { set.upsert = false; }); });
  });
  mirror_later(stage, hub, address);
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
  const Home from = stage.random.pick(homes), to = any_home(stage, key);
  const int present = offer_in(*stage.world.store(hub).find(from.address), key)->second;
  const int content = stage.random.one_in(2) ? present : stage.new_content();
  std::function<void()> first = [=, &stage] { put(stage, hub, key, to, content); };
  std::function<void()> second = [=, &stage] { remove(stage, hub, key, from); };
  if (from.address == to.address) return first();
  if (stage.random.one_in(2)) std::swap(first, second);
  first();
  stage.within(2s, second);
}

// The source returns about when its prune falls due: after a second, or at the end of the hold.
void delete_and_restore(Stage& stage) {
  const HubId hub = stage.active;
  const Key key = any_downward(stage);
  for (const Home& home : homes_of(stage, hub, key)) remove(stage, hub, key, home);
  stage.after(stage.random.between(0s, stage.random.one_in(4) ? stage.setup.hold : 1200ms),
              [&stage, hub, key] { put(stage, hub, key, any_home(stage, key), stage.new_content()); });
}

// One source after another, all at once or so slowly that the deletions only just do not pause.
void wipe(Stage& stage) {
  const HubId hub = stage.random.one_in(3) ? stage.any_standby() : stage.active;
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
  if (Set::is_at(address)) return relocate_one(stage, stage.world.set(stage.active, address));
  relocate_one(stage, stage.world.source(stage.active, key_of(address)));
}

// As a relocation does it, which may miss some.
void copy_sources(Stage& stage, HubId from, HubId to) {
  for (const Address& address : source_addresses(stage.setup)) {
    if (stage.world.store(from).find(address) != nullptr && !stage.random.one_in(8))
      copy_source(stage, from, to, address);
  }
}

void erase_sources(Stage& stage, HubId hub) {
  for (const Address& address : source_addresses(stage.setup)) stage.world.servers[hub].erase(address);
}

}  // namespace hubtether::sim
