#include <algorithm>

#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

// Together these keep a ClusterSync under 1 MiB.
constexpr std::size_t max_message_bytes = 512;
constexpr std::size_t max_sets_per_kind = 500;

bool is_failure(const Json& entry) { return text_at(entry, "result") == "Failure"; }
bool is_pending(const SourceStatus& set) { return set.outcome.state == Outcome::State::pending; }

// The sets that apply to the record, by kind. Each has its name alone as `source`.
std::map<std::string, std::vector<SourceStatus>> sets_by_kind(Inputs& inputs) {
  std::map<std::string, std::vector<SourceStatus>> kinds;
  for (SourceStatus& status : inputs.statuses()) {
    const std::size_t slash = status.source.find('/');
    std::vector<SourceStatus>& sets = kinds[status.source.substr(0, slash)];
    status.source.erase(0, slash + 1);
    sets.push_back(std::move(status));
  }
  return kinds;
}

// A set's entry in the status. It stays `old`, which may be null, unless the result has changed.
Json status_entry(const SourceStatus& set, const Json& old, WallTime now) {
  if (is_pending(set)) return old;
  const bool failed = set.outcome.state == Outcome::State::failed;
  Json entry = {
      {"name", set.source}, {"observedGeneration", set.generation}, {"result", failed ? "Failure" : "Success"}};
  if (failed) entry["failureMessage"] = shorten(set.outcome.message, max_message_bytes);
  if (contains(old, entry)) return old;

  entry["lastTransitionTime"] = format_time(now);
  if (!failed) entry["firstSuccessTime"] = format_time(now);
  if (old.contains("firstSuccessTime")) entry["firstSuccessTime"] = old["firstSuccessTime"];
  return entry;
}

Json::array_t status_entries(const std::vector<SourceStatus>& sets, const Json& old_entries, WallTime now) {
  Json old = Json::object();  // by name
  for (const Json& entry : elements(old_entries)) old[text_at(entry, "name")] = entry;

  // Where there are too many, those that failed come first.
  std::vector<const SourceStatus*> failed, listed;
  for (const SourceStatus& set : sets) {
    if (is_pending(set) && at(old, set.source).is_null()) continue;
    listed.push_back(&set);
    if (is_pending(set) ? is_failure(at(old, set.source)) : set.outcome.state == Outcome::State::failed)
      failed.push_back(&set);
  }
  if (listed.size() > max_sets_per_kind) {
    std::erase_if(listed, [&](const SourceStatus* set) { return std::ranges::binary_search(failed, set); });
    listed.insert(listed.begin(), failed.begin(), failed.end());
    listed.resize(max_sets_per_kind);
  }
  Json::array_t entries;
  for (const SourceStatus* set : listed) entries.push_back(status_entry(*set, at(old, set->source), now));
  return entries;
}

Json updated_status(Json status, Inputs& inputs, const std::string& hub_ns, WallTime now) {
  if (!status.is_object()) status = Json::object();
  auto sets = sets_by_kind(inputs);
  std::vector<std::string> troubles;
  bool pending = false;
  for (const auto& [kind, field] : set_kinds) {
    if (!inputs.read_state(sets_of(kind, hub_ns)).ready()) {
      troubles.push_back(std::string(kind) + "s cannot be listed");
      continue;
    }
    status[field] = status_entries(sets[kind], at(status, field), now);
    if (status[field].empty()) status.erase(field);
    for (const Json& entry : elements(at(status, field))) {
      if (is_failure(entry)) troubles.push_back(std::string(kind) + " " + text_at(entry, "name") + " failed");
    }
    pending = pending || std::ranges::any_of(sets[kind], is_pending);
  }

  const bool failed = !troubles.empty();
  if (!failed && pending) return status;  // too early to claim success
  set_condition(status["conditions"],
                {{"type", "Failed"},
                 {"status", failed ? "True" : "False"},
                 {"reason", failed ? "Failure" : "Success"},
                 {"message", failed ? shorten(join(troubles, "; "), max_message_bytes) : "Every set is applied"}},
                now);
  if (!failed && !status.contains("firstSuccessTime")) status["firstSuccessTime"] = format_time(now);
  return status;
}

// Owned by the record, so the hub collects it when the record goes.
Json new_cluster_sync(const Json& record, const std::string& hub_ns) {
  const Json owner = {{"apiVersion", text_at(record, "apiVersion")},
                      {"kind", text_at(record, "kind")},
                      {"name", name_of(record)},
                      {"uid", uid_of(record)}};
  return {{"apiVersion", cluster_sync_version},
          {"kind", "ClusterSync"},
          {"metadata", {{"namespace", hub_ns}, {"name", name_of(record)}, {"ownerReferences", Json::array({owner})}}},
          {"spec", Json::object()}};
}

}  // namespace

Rendering report(Inputs& inputs, const std::string& hub_ns) {
  const std::string source = "ClusterSync";
  const Json record = inputs.record({});
  const WatchSpec spec{.api_version = cluster_sync_version, .kind = source, .ns = hub_ns, .name = name_of(record)};
  Rendering rendering;
  if (const Collection& found = inputs.read_state(spec); !found.ready()) {
    rendering.sources[source].error = "cannot report results: " + why_unreadable(found);  // this blocks no prune
    return rendering;
  }
  if (!inputs.term()) return rendering;

  const Json* live = find(inputs.read(spec), spec.name);
  if (!live) {
    rendering.add(create(Side::hub, new_cluster_sync(record, hub_ns), source));
    return rendering;
  }
  Json wanted = *live;
  wanted["status"] = updated_status(std::move(wanted["status"]), inputs, hub_ns, inputs.now());
  if (wanted["status"].empty() && !live->contains("status")) wanted.erase("status");
  if (auto update = edit(Side::hub, *live, wanted, source, "status")) rendering.add(std::move(*update));
  return rendering;
}

}  // namespace hubtether::rules::hive
