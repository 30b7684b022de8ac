// The parts of the syncSets rule.
#pragma once

#include "hubtether/rules/rule.h"

namespace hubtether::rules::hive {

// labels.cpp: what depends on the record's labels.

// An error where the selector is malformed. An empty one matches everything.
Result<bool> selects(const Json& selector, const Json& labels);

// Fills in `{{ fromCDLabel "key" }}` in every string value. `where` names `value` in an error, which quotes no text.
Result<> expand_templates(Json& value, const Json& labels, const std::string& where);

// patch.cpp: patches, as far as they can be worked out without the API server.

struct Patch {
  std::string type;  // strategic, merge or json
  Json content;
};

Result<Patch> parse_patch(const std::string& type, const std::string& text);

// The object after all the patches, or nothing where only the API server can tell.
std::optional<Json> patched(Json object, const std::vector<Patch>& patches);

// The body of a Mode::patch entry. It leaves out the steps of a JSON patch that `live` shows to be done already.
std::string patch_body(Json live, const std::vector<Patch>& patches);

// report.cpp: the hub's ClusterSync.

struct SetOutcome {
  std::string name;
  std::int64_t generation = 0;
  Outcome outcome;
};

// Of one set's entries together.
Outcome combined_outcome(const std::vector<const Desired*>& entries, Inputs& inputs);

// The sets of one kind that apply to the record, by name.
struct KindReport {
  std::string kind, status_field;
  bool listed = false;
  std::vector<SetOutcome> sets;
};

inline constexpr const char* cluster_sync_version = "hiveinternal.openshift.io/v1alpha1";

// Adds the entry, if one is needed, that brings the ClusterSync up to date.
void report(const std::vector<KindReport>& kinds, const std::string& hub_ns, Inputs& inputs, Rendering& rendering);

// Why a collection has no objects.
inline std::string why_unreadable(const Collection& collection) {
  return collection.state == Collection::State::not_served ? "the hub does not serve this kind" : collection.error;
}

}  // namespace hubtether::rules::hive
