// Which revision of an application stands for the worker, and which ones have stood on each hub in truth.
#pragma once

#include "world/world.h"

namespace hubtether::sim {

// The highest revision that selects the worker, with the record's value in it.
struct Standing {
  static Standing among(const std::vector<const Revision*>& revisions, const Profile& profile);

  int revision = 0;           // 0 if none selects it
  bool lacks_value = false;   // it has no objects then
  bool is_outranked = false;  // by one that does not select it
  std::map<Key, Rendered> objects;

  // No content stands for the object's absence.
  bool asks_for(Key key, const std::optional<Rendered>& content) const {
    return !lacks_value && object(key) == content;
  }
  std::optional<Rendered> object(Key key) const;
  bool operator==(const Standing&) const = default;
};

// An agent reads the record and the bundles apart, so it may pair the record of one moment with the bundles of another.
class Standings {
 public:
  using Test = std::function<bool(const Standing&)>;

  explicit Standings(World& world);

  const Revision& parsed(const Version& bundle) const { return revisions_.at(&bundle); }
  Standing now(HubId hub, App app) const;

  // Whether any pair from between these moments passes the test.
  bool has_stood(HubId hub, App app, Serial since, Serial until, const Test& test) const;
  // When the first pair came about that passes it, and whose record is no older than its bundles, as after a fence.
  std::optional<Serial> first_fenced(HubId hub, App app, const Test& test) const;

 private:
  template <typename Value>
  struct Span {
    Value value{};
    Serial since = 0, until = std::numeric_limits<Serial>::max();
  };
  using Bundles = Span<std::vector<const Revision*>>;

  void note(HubId hub, const Version& version);

  std::map<const Version*, Revision> revisions_;
  ByHub<std::vector<Span<Profile>>> profiles_;
  ByHub<std::vector<std::vector<Bundles>>> bundles_;  // by App
};

}  // namespace hubtether::sim
