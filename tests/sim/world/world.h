// The truth of one run: what its seed fixes, and what the hubs and a worker store.
#pragma once

#include <variant>

#include "api/server.h"
#include "outcome.h"
#include "world/revisions.h"

namespace hubtether::sim {

inline constexpr int max_prune_percent = 50;

struct Setup {
  static Setup draw(Random& random, Genre genre);

  // Gives the rule this many sets or bundles to read.
  void add_sets(Rule rule, std::size_t count);

  bool has(Rule rule) const { return std::ranges::count(rules, rule) > 0; }
  std::size_t keys() const { return downward + upward; }
  bool is_upward(Key key) const { return key >= downward && !is_shipped(key); }
  Address revision_address(App app, int number) const {
    return {bundle_kind, bundle_namespace, sentence(app_name(app), ".v", number)};
  }
  ServerId source_server(Key key, HubId hub) const { return is_upward(key) ? worker : hub; }
  ServerId copy_server(Key key, HubId hub) const { return is_upward(key) ? hub : worker; }

  std::vector<HubId> hubs{0, 1};
  ByHub<Duration> clock_skews{};
  bool claims = true;           // otherwise there are two hubs of Hive's, and only one has the record
  bool adopt = false;           // for the mirrors and the bundles; sets always do
  bool distant_worker = false;  // its API server takes 1.2 s a round trip, throughout
  bool notes_by_hub = false;    // the copier puts each standby's own note on the sources
  std::vector<Rule> rules;      // in the order of the config
  const Kind* bundle_kind = &config_maps;
  std::vector<Address> sets;  // with the bundles
  std::size_t downward = 0, upward = 0;
  std::size_t apps = 0;  // with any, the bundles are their revisions
  std::size_t agents = 1, page_size = 500;
  Duration hold{};  // a reload may lengthen it
  std::optional<Duration> rollback_hold;
};

// One object of the story on one server.
template <typename Value>
class Slot {
 public:
  Slot(ApiServer& server, Address address) : server_(server), address_(std::move(address)) {}

  std::optional<Value> get() const {
    const Version* version = server_.store().find(address_);
    return version != nullptr ? std::optional(Value::from_json(version->object)) : std::nullopt;
  }
  void put(const Value& value) const { server_.put(address_, value.to_json(address_)); }
  void erase() const { server_.erase(address_); }

  // Does nothing if the object does not exist.
  template <typename Change>
  void amend(Change change) const {
    auto value = get();
    if (!value) return;
    change(*value);
    put(*value);
  }

 private:
  ApiServer& server_;
  Address address_;
};

struct World {
  // For a genre, the seed draws a setup.
  World(std::uint64_t seed, std::ostream* trace, const std::variant<Genre, Setup>& given);

  Slot<Record> record(HubId hub) { return {servers[hub], record_address()}; }
  Slot<Source> source(ServerId server, Key key) { return {servers[server], source_address(server, key)}; }
  Slot<Set> set(HubId hub, const Address& address) { return {servers[hub], address}; }
  Slot<Revision> revision(HubId hub, App app, int number) {
    return {servers[hub], setup.revision_address(app, number)};
  }
  const Store& store(ServerId server) const { return servers[server].store(); }
  MonoTime now() const { return timeline.now(); }

  // Oldest first, as the story numbers them.
  std::vector<const Version*> requests() const {
    return store(worker).list(Request::query(), store(worker).revision());
  }

  // As the stored state lists them.
  std::vector<Hold> holds() const {
    const Version* state = store(worker).find(state_address());
    return state != nullptr ? Hold::listed_in(state->object) : std::vector<Hold>();
  }

  // The agent that the Lease names, or someone_else.
  Writer lease_holder() const { return lease_holder_; }

  Random random;
  Timeline timeline;
  const Setup setup;
  std::deque<ApiServer> servers;
  Outcome outcome;

 private:
  Writer lease_holder_ = someone_else;
};

}  // namespace hubtether::sim
