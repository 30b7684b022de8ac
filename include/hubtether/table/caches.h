// How far the object table can be trusted: the state of each rule's sources on each hub, and of each watched target.
// Nothing is written or pruned on the strength of a cache that is not whole. Pure.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "hubtether/core/cache_state.h"
#include "hubtether/table/object_table.h"

namespace hubtether::table {

// Kinds that a rule of any kind has written, as (apiVersion, kind). They are stored, because after a restart nothing
// else would say where to look for objects whose source has gone.
using Kinds = std::set<std::pair<std::string, std::string>>;

// The sources of a rule that did not render, and what that means for pruning.
struct SourceFailures {
  std::map<std::string, std::string> errors;   // by source
  std::set<apply::SourceId> sources;           // that failed
  std::set<Key> named;                         // by one of them, so the object may be moving to it
  std::set<std::string> mentioned;             // likewise, where only the name is known
  bool opaque = false;                         // one of them cannot be read at all, so any object may have moved there
  bool incomplete = false;                     // an object that is merely missing may be one of theirs
  bool blind = false;                          // a whole collection is unknown, so any object may have moved there
  std::map<std::string, std::string> skipped;  // by object: why a source that did render left it out
  bool operator==(const SourceFailures&) const = default;
};

// The applications of which a revision selects the worker.
struct AppRelease : rules::Release {
  std::string source;
  bool operator==(const AppRelease&) const = default;
};
using Releases = std::map<apply::SourceId, AppRelease>;

struct RuleCache {
  CacheState state;
  SourceFailures failures;
  Sequence proven = 0;  // the table shows all that consistent reads, started after this, have found
  Releases releases;    // as last rendered
};

struct TargetCache {
  CacheState state;
  bool exhaustive = false;  // it shows every object, and not only those with the agent's label
};

class Caches {
 public:
  using Target = std::pair<const rules::WatchSpec, TargetCache>;
  // What has to be looked at again.
  enum class Change { nothing, reports, orphans, hub_objects, everything };

  Caches(std::size_t hubs, std::size_t rules) : rules_(hubs, std::vector<RuleCache>(rules)), changes_(hubs) {}

  void set_state(Origin origin, const CacheState& state);
  void set_failures(Origin origin, SourceFailures failures);
  void set_releases(Origin origin, Releases releases);
  void set_proven(Origin origin, Sequence proven);
  void set_target(const rules::WatchSpec& spec, const TargetCache& cache);
  void drop_target(const rules::WatchSpec& spec);

  const std::vector<RuleCache>& of_hub(std::size_t hub) const { return rules_[hub]; }
  const std::map<rules::WatchSpec, TargetCache>& targets() const { return targets_; }
  const Target* target_of(const Key& key) const;  // of those that cover it, the one that says most; or null

  Change take_change(std::optional<std::size_t> followed);

 private:
  void note_for_all(Change change);

  std::vector<std::vector<RuleCache>> rules_;  // by hub, then rule
  std::map<rules::WatchSpec, TargetCache> targets_;
  std::vector<Change> changes_;  // by hub
};

}  // namespace hubtether::table
