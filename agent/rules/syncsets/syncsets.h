// The parts of the syncSets rule.
#pragma once

#include <span>

#include "hubtether/core/yaml.h"
#include "hubtether/rules/inputs.h"

namespace hubtether::rules::hive {

// labels.cpp: what depends on the record's labels.

// Asks for one label at a time, so that a set is rendered again only for those that it uses.
class Labels {
 public:
  explicit Labels(Inputs& inputs) : record_([&inputs](const std::string& field) { return inputs.record({field}); }) {}
  explicit Labels(const Json& record) : record_([&record](const std::string&) { return record; }) {}

  const Json& operator[](const std::string& key);  // null if the record lacks it
  const Json& used() const { return used_; }

 private:
  std::function<Json(const std::string& field)> record_;
  Json used_ = Json::object();
};

// An error where the selector is malformed. An empty one matches everything.
Result<bool> selects(const Json& selector, Labels& labels);

// Fills in `{{ fromCDLabel "key" }}` in every string value. `where` names `value` in an error, which quotes no text.
Result<> expand_templates(Json& value, Labels& labels, const std::string& where);

// patch.cpp: patches, as far as they can be worked out without the API server.

struct Patch {
  std::string type;  // strategic, merge or json
  Json content;
};

// `budget` is for all the patches of one set.
Result<Patch> parse_patch(const std::string& type, const std::string& text, YamlBudget& budget);

// One step of a JSON patch. False where it fails, or only the API server can tell.
bool take_step(Json& object, const Json& step);

// The object after all the patches, or nothing where only the API server can tell.
std::optional<Json> patched(Json object, const std::vector<Patch>& patches);

// What a merge or strategic patch of this kind removes, as a patch of its own. It is empty if there is nothing.
Patch removals_of(const Patch& patch, const std::string& kind);

// precedence.cpp

// An item of the body of a Mode::patch entry. Where a later patch sets the same field, this one sets the same value or
// skips the field, so that the two do not fight. `live` is null if the target does not exist.
Json patch_to_send(const Patch& patch, const Json& live, std::span<const Patch> later);

// strategic.cpp

// The field by which a strategic patch pairs the items of a list; empty for a list of plain values that it merges;
// nothing where it replaces the list. `parent` names the map that holds the list.
std::optional<std::string> merge_key(const std::string& kind, const std::string& parent, const std::string& list);

// False where the API server would refuse the patch.
bool merge_strategically(Json& object, const Json& patch);

// placement.cpp

struct SetPatch {
  Key target;  // as written
  std::string api_version;
  Patch patch;
};

// One set that applies to the record.
struct Set {
  std::string kind, name;
  std::int64_t generation = 0;
  std::string version;  // changes whenever its list of objects may have
  bool relocating = false;
  bool prunes = false;
  Mode mode = Mode::apply;

  std::map<Key, Desired> objects;
  std::vector<SetPatch> patches;
  std::set<Key> named;                   // every object that it is known to name, even if it did not render
  std::set<Key> kept;                    // those of them that ask to be kept
  std::vector<const Desired*> carriers;  // other sets' objects that its patches were folded into

  std::string mistake;  // in the set itself: none of it is used
  std::string setback;  // an input is missing; the rest of the set is applied

  std::string source() const { return kind + "/" + name; }
  int layer() const { return kind == "SyncSet" ? 1 : 2; }  // Hive takes SelectorSyncSets last
  const std::string& error() const { return mistake.empty() ? setback : mistake; }
};

// `sets` are in the order that Hive takes them.
void place_patches(std::vector<Set>& sets, Inputs& inputs);

// set.cpp

// A misspelt mode counts as Sync, so that it disowns nothing.
bool prunes(const Json& set);

// Whether a set of this kind and spec is for the record. An error where it cannot be told.
Result<bool> applies(const std::string& kind, const Json& spec, const std::string& record_name, Labels& labels);

inline std::string or_default(const std::string& ns) { return ns.empty() ? "default" : ns; }

Key target_of_patch(const Json& patch);  // as written

// The hub's Secret that a mapping copies. `home` is the set's namespace, which a SelectorSyncSet lacks.
Result<Key> source_of(const Json& mapping, const std::string& home);

// Nothing, if the set is for other clusters.
std::optional<Set> read_set(const Json& object, const std::string& record_name, Inputs& inputs);

// syncsets.cpp

struct SetKind {
  const char* kind;
  const char* status_field;  // of the ClusterSync
};
inline constexpr std::array set_kinds{SetKind{"SyncSet", "syncSets"}, SetKind{"SelectorSyncSet", "selectorSyncSets"}};

WatchSpec sets_of(const std::string& kind, const std::string& hub_ns);

// report.cpp: the hub's ClusterSync.

inline constexpr const char* cluster_sync_version = "hiveinternal.openshift.io/v1alpha1";

// The entry, if one is needed, that brings the ClusterSync up to date.
Rendering report(Inputs& inputs, const std::string& hub_ns);

// Why a collection has no objects.
inline std::string why_unreadable(const Collection& collection) {
  return collection.state == Collection::State::not_served ? "the hub does not serve this kind" : collection.error;
}

}  // namespace hubtether::rules::hive
