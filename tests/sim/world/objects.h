// The objects of the story as plain values, and their form on an API server. The marks are spelled out here again, so
// that the judge does not take the agent's word for them.
#pragma once

#include <optional>

#include "api/store.h"

namespace hubtether::sim {

using HubId = std::size_t;
inline constexpr std::size_t max_hubs = 3;
template <typename Value>
using ByHub = std::array<Value, max_hubs>;

using ServerId = std::size_t;  // a HubId, or this:
inline constexpr ServerId worker = max_hubs;
inline constexpr std::size_t server_count = max_hubs + 1;
inline const char* server_name(ServerId server) { return std::array{"hub-a", "hub-b", "hub-c", "worker"}.at(server); }
inline std::string endpoint_of(ServerId server) { return sentence("https://", server_name(server), ".invalid"); }

// A reload may add a suffix to a hub's name.
inline HubId hub_called(std::string_view name) { return name.at(std::string_view("hub-").size()) - 'a'; }

// A synced object, its source and a set are each named by a number.
using Key = std::size_t;

inline constexpr const char* worker_name = "worker-1";
inline constexpr const char* agent_namespace = "hubtether";
inline constexpr const char* bundle_namespace = "bundles";
inline constexpr const char* bundle_label = "hubtether.io/bundle";
inline constexpr const char* state_name = "hubtether-state";

// Sources in `fleet` on a hub are copied to `apps` on the worker. Those in the worker's `outbox` go to a hub's `inbox`.
inline const char* source_namespace(ServerId server) { return server == worker ? "outbox" : "fleet"; }
inline const char* copy_namespace(ServerId server) { return server == worker ? "apps" : "inbox"; }

Address record_address();
Address source_address(ServerId server, Key key);
Address copy_address(ServerId server, Key key);
Address state_address();
Key key_of(const Address& address);

// `red` and `blue` are mirrors down, and `up` is a mirror up. Each selects the label rule=<its name>.
enum class Rule { red, blue, sets, bundle, up };
inline constexpr std::array all_rules{Rule::red, Rule::blue, Rule::sets, Rule::bundle, Rule::up};
inline const char* rule_name(Rule rule) {
  return std::array{"red", "blue", "sets", "bundle", "up"}.at(static_cast<int>(rule));
}
inline bool reads_sets(Rule rule) { return rule == Rule::sets || rule == Rule::bundle; }
inline std::string selector_of(Rule rule) { return std::string("rule=") + rule_name(rule); }

// All that a synced object has from its source. The number is its data, and the rest are labels and annotations.
struct Content {
  int number = 0;
  Rule rule = Rule::red;
  int note = 0;
  bool keep = false;

  auto operator<=>(const Content&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Content& content);

struct Claim {
  HubId hub = 0;
  std::int64_t date = 0;  // in seconds, by the clock of the hub that wrote it

  bool beats(const Claim& rival) const { return date != rival.date ? date > rival.date : hub < rival.hub; }
  bool operator==(const Claim&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Claim& claim);

enum class Relocation { none, outgoing, incoming, complete };

// What a record says to the bundles: the label `ring`, and the value `size`.
enum class Ring { none, canary, early };
struct Profile {
  Ring ring = Ring::none;
  int value = 0;  // 0 if it is not set

  bool operator==(const Profile&) const = default;
};

struct Record {
  std::optional<Claim> claim;
  Relocation relocation = Relocation::none;
  bool paused = false;
  Profile profile;

  bool frozen() const { return paused || relocation != Relocation::none; }
  bool complete() const { return relocation == Relocation::complete; }
  bool names(HubId hub) const { return claim && claim->hub == hub; }
  bool operator==(const Record&) const = default;

  static Record from_json(const Json& object);
  Json to_json(const Address& address) const;
};

// A ConfigMap for a mirror. Only a revert gives a content again.
struct Source {
  int content = 0;
  std::optional<Rule> rule;  // the one that selects it
  bool relocating = false;
  int note = 0;  // an annotation, if it is not 0

  static Source from_json(const Json& object);
  Json to_json(const Address& address) const;
};

// A SyncSet, a SelectorSyncSet or a bundle, whose manifests are ConfigMaps.
struct Set {
  std::map<Key, int> contents;
  bool applies = true;  // to this worker
  bool upsert = false;  // never a bundle
  bool relocating = false;

  static bool is_at(const Address& address);
  static Rule rule_at(const Address& address);
  static Set from_json(const Json& object);
  Json to_json(const Address& address) const;
};

// A bundle's one file is a List.
Json manifest_for(Key key, int content);
Json bundle_with(const Json& manifests, const Kind* kind);
Json manifests_in_bundle(const Json& object);

// A ConfigMap where the agent writes, whoever made it.
struct Copy {
  int content = 0;
  bool labelled = false;      // as this agent's
  bool names_itself = false;  // in the annotation hubtether.io/object
  bool keep = false;
  std::optional<Rule> rule;
  int note = 0;

  Content as_content() const { return {content, rule.value_or(Rule::red), note, keep}; }

  static Copy from_json(const Json& object);
};

// A row of `hubtether holds`.
struct Hold {
  std::string id;
  Key key = 0;
  bool prunes = false;  // otherwise it would change or create the object
  bool timed = false;

  static std::vector<Hold> listed_in(const Json& state);
};

// What `hubtether pin`, `unpin`, `pause`, `resume` and `approve` store, and the agent's answer on it.
struct Request {
  std::string type, hub;
  Duration duration{};
  std::vector<Hold> holds;
  bool answered = false, executed = false;

  static Query query();
  static Request from_json(const Json& object);
  Json to_json(const Address& address) const;
};

// For the trace.
std::string describe(ServerId server, const Version& version);

}  // namespace hubtether::sim
