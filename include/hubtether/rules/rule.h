// What a sync rule is: a pure function from the objects that it reads to the objects that it wants.
// The fence, the freeze, ownership, retries and pruning belong to the engine, and hold for every rule alike.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hubtether/core/digest.h"
#include "hubtether/core/json.h"
#include "hubtether/core/time.h"

namespace hubtether::rules {

enum class Side { worker, hub };

// One object on one side. It has no API version, so an object keeps its key when it moves between versions.
struct Key {
  Side side = Side::worker;
  std::string group, kind, ns, name;
  std::string subresource;  // empty for the object itself; otherwise names one edit or patch of it

  std::string str() const;  // "Deployment.apps shop/web"
  auto operator<=>(const Key&) const = default;
};

inline constexpr const char* status_subresource = "status";

Key key_of(Side side, const Json& object);

// Lets a rule find the objects of a collection that bear on one source, without reading the others.
struct Index {
  std::vector<std::string> (*values_of)(const Json& object);
};

// The objects of one kind that a list and a watch return.
struct WatchSpec {
  Side side = Side::hub;
  std::string api_version, kind;
  std::string ns;  // empty for all; ignored for a cluster-scoped kind
  std::string label_selector;
  std::string name;  // empty for all
  // JSON pointers. If given, only these fields are kept, with apiVersion, kind, name and namespace, and a change to
  // any other field causes no rendering.
  std::vector<std::string> fields;
  std::string field_selector;
  // JSON pointers. A version that changes one of these fields is rendered even if a later one has already arrived.
  std::vector<std::string> milestones;
  bool any_spelling = false;  // `kind` may be in any case, or a plural, as for kubectl
  const Index* index = nullptr;
  std::vector<std::string> summary;  // JSON pointers to small fields that are enough to pass over a large object
  std::string grouped_by;            // one of those. An object that has no text there is in the group of its own name

  bool covers(const Key& key) const;  // by side, kind and namespace
  auto operator<=>(const WatchSpec&) const = default;
};

enum class Mode {
  // The object is the agent's: it is marked, repaired and pruned.
  apply,        // server-side apply of `body`
  replace,      // the same, and fields that others set outside metadata go whenever `body` changes
  create_only,  // applied only where it does not exist
  paused,       // neither written nor pruned while its source is there
  frozen,       // the same, and disowned if its source goes in this state

  // The object is not the agent's, or not through this entry. Render these only while they are needed.
  create,  // creates `body`, with no marks
  edit,    // `body` is a JSON merge patch, valid only while the object is at `version`
  patch,   // `body` is a list of {"type": "strategic|merge|json", "patch", "id"}, each sent if its effect is missing
  edited,  // an edit that the object already has. It only tells the rollback guard what this hub wants
};

inline bool is_owned(Mode mode) { return mode <= Mode::frozen; }
inline bool is_at_rest(Mode mode) { return mode == Mode::paused || mode == Mode::frozen; }

// What people may ask of the way an object is written: on the rule, on the source, or on the manifest.
struct Policy {
  bool recreate = false;            // deleted and created again if an immutable field changes
  std::vector<std::string> ignore;  // JSON pointers to fields that are set at creation and then left alone

  void add(const Policy& other);
  bool operator==(const Policy&) const = default;
};

using Revision = std::uint64_t;  // of an application; 0 for none

struct Desired {
  Key key;
  std::string api_version;
  std::string body;  // JSON text: a tree takes several times the memory
  Mode mode = Mode::apply;
  std::string source;        // what asked for it
  Revision revision = 0;     // of its source
  int layer = 0;             // see outranks()
  int wave = 0;              // within a source, lower waves are written first
  bool adopt = false;        // takes over an existing object that is not the agent's
  bool keep = false;         // never pruned
  bool drops_nulls = false;  // from its maps, as kubectl does. A server would turn them into "" or "0"
  bool is_hook = false;      // a chart's Job or Pod: it runs once for each content
  Policy policy;
  Digest intent;             // what the rollback guard knows an edit by. For an object, it stands in for the essence
  std::string subresource;   // edit: "status" or empty
  std::string version;       // edit, patch: the resourceVersion that was read; a new one has the entry looked at again
  std::string guarded_body;  // edit: the same change as a JSON patch, which first tests each field that it changes
};

// Of two sources of one rule that want one key, the first by name wins. But sources with a layer are laid over one
// another, by layer and then by name, so there the last stands.
bool outranks(const Desired& one, const Desired& other);

// How the engine is getting on with one entry, or with all of a source's.
struct Outcome {
  enum class State { pending, synced, failed };

  State state = State::pending;
  std::string message;  // when failed

  bool operator==(const Outcome&) const = default;
};

// A source's request to be among the statuses that its rule's report sees.
struct Reported {
  std::int64_t generation = 0;
  std::optional<Outcome> outcome;  // if it is known without a look at the entries
  std::vector<Desired> carriers;   // other sources' entries that count as well
};

// The revision of an application that stands for this worker on one hub.
struct Release {
  enum class Removal { none, keeping_data, cascading };  // whether it takes the application away, and approves that

  Revision revision = 0;
  Removal removal = Removal::none;
  std::string obstacle;  // why none of it may be applied, if that is so
  bool has_mistake = false;

  bool operator==(const Release&) const = default;
};

// What one source, such as a SyncSet, comes to.
struct SourceResult {
  enum class State {
    rendered,
    terminating,  // it is being deleted. That counts as a deletion only where a watch saw it begin
    finalizing,   // it is being deleted, and waits for the agent: the objects that it names are pruned in any case
    failed,       // what it wanted before is paused, and the objects that it names are not pruned
  };
  State state = State::rendered;
  // A source that is `rendered` can have one too, such as a report that cannot be written. That holds no prune back.
  std::string error;
  std::vector<Desired> objects;
  std::vector<Desired> edited;  // entries of that mode
  std::set<Key> named;
  std::set<Key> kept;               // failed: those that it asks to keep, whatever it asked before
  std::set<std::string> mentioned;  // failed: names in text that does not parse, which may be those of objects
  bool opaque = false;              // failed: some of it cannot be read at all, so it may want any object
  bool disowns = false;             // objects that leave it now are left in place, and not pruned
  // Changes whenever the source does. An object that leaves a source that has not changed was not deleted there.
  std::string version;
  std::string uid;
  bool is_one_object = true;  // else a new `uid` does not say that it was deleted and made again
  Release release;
  std::optional<Reported> reported;
  std::map<std::string, std::string> skipped;  // the manifests that are left out on purpose, and why

  void fail(std::string why) {
    state = State::failed;
    error = std::move(why);
  }
};

// By name, such as "SyncSet/base". A failure of "SyncSet/*" stands for every source of that kind.
using SourceResults = std::map<std::string, SourceResult>;
inline std::string all_sources_like(const std::string& name) { return name.substr(0, name.find('/')) + "/*"; }

// What one part of a rule wants while one hub is followed. No two parts have entries of the same source.
struct Rendering {
  SourceResults sources;
  std::optional<Duration> again_after;  // a report is rendered again after this long, even if no input changes

  Desired& add(Desired entry) {
    std::vector<Desired>& objects = sources[entry.source].objects;
    return objects.emplace_back(std::move(entry));
  }
};

class Inputs;

struct Permission {
  Side side = Side::worker;
  std::string api_version, kind;  // "*" and "*" for everything
  std::string ns;                 // empty for all
  std::vector<std::string> verbs;
  std::string subresource;
  std::string name;                // empty for all
  const char* only_for = nullptr;  // what does not work without it, if sync does
};

struct Rule {
  std::string name;

  // Exactly one of these two is set. `each` maps one source to at most one object, whose key never changes, and
  // returns that even for a source that fails or is terminating. So the engine keeps no copy of the sources.
  struct PerObject {
    WatchSpec sources;
    std::function<SourceResult(Json source)> render;
  };
  std::optional<PerObject> each;
  std::function<Rendering(Inputs&)> render;
  // Optional, with `render`: what it tells the hub of the worker. It waits for changes to go first, and covers many.
  std::function<Rendering(Inputs&)> report;

  // Optional: whether this source may come to far more than its size.
  bool (*may_expand)(const Json& source) = nullptr;

  // Where the objects that it owns live: side, apiVersion, kind and namespace.
  std::vector<WatchSpec> targets;
  // It may own objects of any other kind on the worker as well: inside these namespaces, or anywhere if there are none.
  bool any_kind = false;
  std::vector<std::string> namespaces;

  Policy policy;  // for all of its objects

  std::vector<Permission> permissions;
  bool from_secrets = false;  // whatever it writes came out of a Secret
  bool has_bundles = false;   // each source is one application, whose objects depend on one another

  bool keeps_sources = false;  // they cannot be rebuilt from the worker, so it keeps those that a standby lacks

  // False if what it writes describes the hub itself, so that it differs between hubs by design.
  bool syncs_objects = true;
  // It has the agent's objects that no other rule can own. They are pruned only when they are approved.
  bool takes_leftovers = false;

  bool may_own(const Key& key) const;
  bool may_own_any_kind_in(Side side, const std::string& ns) const;
};

}  // namespace hubtether::rules
