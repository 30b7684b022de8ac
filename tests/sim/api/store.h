// One cluster's etcd: every version of every object that it has ever stored.
#pragma once

#include <deque>
#include <map>
#include <optional>

#include "api/kinds.h"
#include "hubtether/core/json.h"
#include "timeline.h"

namespace hubtether::sim {

// The number of an agent's process.
using Writer = int;
inline constexpr Writer someone_else = 0;

struct Address {
  const Kind* kind = nullptr;
  std::string ns, name;

  bool operator==(const Address&) const = default;
  bool operator<(const Address& other) const {
    return std::tie(kind->name, ns, name) < std::tie(other.kind->name, other.ns, other.name);
  }
};

struct Version {
  Address address;
  Json object;  // of a deleted object, the last state
  bool exists = true;
  Writer writer = someone_else;
  Serial serial = 0;
  Serial born = 0;  // tells an object from an earlier one of the same name
  MonoTime stored_at;
  const Version* previous = nullptr;  // at the same address
};

// The version of the same address that was the latest then; null if there was none.
const Version* as_of(const Version* version, Serial when);

// What a list or a watch asks for. An empty field matches everything.
struct Query : Address {
  std::string selector;  // terms of the forms key, !key, key=value and key!=value

  bool matches(const Version* version) const;  // false for null and for a deletion
  bool operator==(const Query&) const = default;
};

class Store {
 public:
  // Each cluster counts its resourceVersions from another number, so they mean nothing on the others.
  Store(Timeline& timeline, Serial first_version, Duration clock_skew)
      : timeline_(timeline), first_version_(first_version), clock_skew_(clock_skew) {}

  WallTime clock() const { return Timeline::wall_time(timeline_.now() + clock_skew_); }

  const Version* latest(const Address& address) const;  // may be a deletion
  const Version* find(const Address& address) const;    // null unless the object exists
  std::vector<const Version*> list(const Query& query, Serial when) const;
  const std::deque<Version>& history() const { return history_; }

  // Sets the uid, the resourceVersion and the creationTimestamp.
  const Version& put(const Address& address, Json object, Writer writer);
  const Version& erase(const Version& current, Writer writer);

  // From now on a watch or a page that starts from an earlier revision is refused.
  void compact() { compacted_ = revision_ = timeline_.serial(); }
  bool has_expired(Serial revision) const { return revision < compacted_; }

  // A restore of etcd, at most once: every object is as it was, with its uid and its resourceVersion. From then on
  // the resourceVersions stay below all that were lost.
  void rewind(Serial backup);
  struct Rewind {
    Serial to, at;
  };
  const std::optional<Rewind>& rewound() const { return rewound_; }

  Serial revision() const { return revision_; }
  std::string resource_version(Serial revision) const;
  Serial revision_of(const std::string& resource_version) const;

  void observe(std::function<void(const Version&)> observer) { observers_.push_back(std::move(observer)); }

 private:
  const Version& stamp(Version version);
  const Version& append(Version version);

  Timeline& timeline_;
  const Serial first_version_;
  const Duration clock_skew_;
  std::optional<Rewind> rewound_;
  Serial revision_ = 1, compacted_ = 0;
  std::deque<Version> history_;
  std::map<Address, const Version*> latest_;
  std::vector<std::function<void(const Version&)>> observers_;
};

}  // namespace hubtether::sim
