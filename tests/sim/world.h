// The truth: what two hubs and a worker store, and all that they ever stored. It uses none of the agent's types.
#pragma once

#include <deque>

#include "simulation.h"
#include "timeline.h"

namespace hubtether::sim {

using HubId = std::size_t;
inline constexpr std::array<HubId, 2> both_hubs{0, 1};
inline HubId other(HubId hub) { return 1 - hub; }
inline const char* hub_name(HubId hub) { return hub == 0 ? "hub-a" : "hub-b"; }

struct Claim {
  HubId hub = 0;
  std::int64_t date = 0;  // in seconds, by the clock of the hub that wrote it

  bool beats(const Claim& rival) const { return date != rival.date ? date > rival.date : hub < rival.hub; }
  bool operator==(const Claim&) const = default;
};

enum class Stage { none, outgoing, incoming, complete };
inline const char* stage_name(Stage stage) {
  return std::array{"", "outgoing", "incoming", "complete"}.at(static_cast<std::size_t>(stage));
}

struct Record {
  std::optional<Claim> claim;
  Stage relocation = Stage::none;
  bool paused = false;

  bool frozen() const { return paused || relocation != Stage::none; }
  bool complete() const { return relocation == Stage::complete; }
  bool names(HubId hub) const { return claim && claim->hub == hub; }
  bool operator==(const Record&) const = default;
};

// An object on a hub. No two edits give the same content.
struct Source {
  int content = 0;
  bool relocating = false;
  bool operator==(const Source&) const = default;
};

// An object on the worker.
struct Copy {
  Serial uid = 0;
  int content = 0;
  bool owned = false;  // the agent applied it, and has not released it
  std::string digest;  // empty if it bears none of the agent's marks
  bool operator==(const Copy&) const = default;
};

struct Lease {
  std::string holder;
  Serial renewal = 0;
  bool operator==(const Lease&) const = default;
};

inline std::ostream& operator<<(std::ostream& out, const Claim& claim) {
  return out << hub_name(claim.hub) << '@' << claim.date;
}
inline std::ostream& operator<<(std::ostream& out, const Record& record) {
  record.claim ? out << "names " << *record.claim : out << "no claim";
  if (record.relocation != Stage::none) out << ", " << stage_name(record.relocation);
  return out << (record.paused ? ", paused" : "");
}
inline std::ostream& operator<<(std::ostream& out, const Source& source) {
  return out << 'v' << source.content << (source.relocating ? ", relocating" : "");
}
inline std::ostream& operator<<(std::ostream& out, const Copy& copy) {
  return out << 'v' << copy.content << ", uid " << copy.uid << (copy.owned ? "" : ", not the agent's");
}
inline std::ostream& operator<<(std::ostream& out, const Lease& lease) {
  return out << (lease.holder.empty() ? "free" : lease.holder);
}

template <typename T>
struct Version {
  Serial serial = 0;  // 0 for an object that has never existed
  std::size_t key = 0;
  T value;  // of a deleted object, the last
  bool exists = false;
  Serial born = 0;  // tells an object from an earlier one of the same name
};

class Subscriber {
 public:
  virtual ~Subscriber() = default;
  virtual void grew() = 0;
  virtual void compacted() = 0;
};

// The objects of one kind on one API server. Their names are the numbers below size().
template <typename T>
class Collection {
 public:
  Collection(Timeline& timeline, const char* server, const char* kind, std::size_t size)
      : timeline_(timeline), server_(server), kind_(kind) {
    for (std::size_t key = 0; key < size; ++key) latest_.push_back({.key = key});
  }

  const T* find(std::size_t key = 0) const { return latest_[key].exists ? &latest_[key].value : nullptr; }
  const std::vector<Version<T>>& latest() const { return latest_; }
  const std::deque<Version<T>>& history() const { return history_; }

  void put(T value, std::size_t key = 0) {
    if (find(key) == nullptr || *find(key) != value) append({timeline_.serial(), key, std::move(value), true});
  }
  void erase(std::size_t key = 0) {
    if (find(key) != nullptr) append({timeline_.serial(), key, *find(key), false});
  }

  // Ends every watch with 410 Gone.
  void compact() {
    timeline_.say(server_, "compacts every ", kind_);
    for (Subscriber* subscriber : subscribers) subscriber->compacted();
  }
  void hold_back_watches(Duration duration) {
    timeline_.say(server_, "holds back each ", kind_, " event for ", to_seconds(duration), " s");
    held_back_until_ = timeline_.now() + duration;
  }
  MonoTime held_back_until() const { return held_back_until_; }

  std::vector<Subscriber*> subscribers;

 private:
  void append(Version<T> version) {
    version.born = find(version.key) != nullptr ? latest_[version.key].born : version.serial;
    timeline_.say(server_, kind_, ' ', version.key, version.exists ? ": " : " deleted: ", version.value);
    latest_[version.key] = history_.emplace_back(version);
    for (Subscriber* subscriber : subscribers) subscriber->grew();
  }

  Timeline& timeline_;
  const char *server_, *kind_;
  std::vector<Version<T>> latest_;
  std::deque<Version<T>> history_;
  MonoTime held_back_until_;
};

// What a seed fixes for its whole run.
struct Setup {
  explicit Setup(Random& random)
      : claims(!random.one_in(4)),
        adopt(random.one_in(4)),
        objects(random.one_in(10) ? 13 : 2 + random.below(3)),
        agents(2 + random.below(2)),
        concurrency(random.one_in(2) ? 1 : 8),
        hold(random.one_in(2) ? 5s : 20s) {}

  bool claims;  // otherwise the hubs are Hive's, and only one has the record
  bool adopt;
  std::size_t objects, agents;
  int concurrency;
  Duration hold;
};

struct Hub {
  Hub(Timeline& timeline, HubId id, std::size_t objects)
      : record(timeline, hub_name(id), "record", 1), sources(timeline, hub_name(id), "object", objects) {}

  Collection<Record> record;
  Collection<Source> sources;
};

struct World {
  World(std::uint64_t seed, Plant planted, std::ostream* trace) : plant(planted), random(seed), timeline(trace) {}

  void count(Event event) { ++tally.at(static_cast<std::size_t>(event)); }

  const Plant plant;
  Random random;
  Timeline timeline;
  const Setup setup{random};
  Tally tally{};

  std::array<Hub, 2> hubs{Hub(timeline, 0, setup.objects), Hub(timeline, 1, setup.objects)};

  // The worker.
  Collection<Copy> copies{timeline, "worker", "object", setup.objects};
  Collection<Lease> lease{timeline, "worker", "lease", 1};
  Version<std::string> state;
};

}  // namespace hubtether::sim
