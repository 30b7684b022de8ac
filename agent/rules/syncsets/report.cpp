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

// An API server may quote the value that it refuses, and more people can read a ClusterSync than a Secret.
std::string failure_message(const Desired& entry, const Outcome& outcome) {
  const bool secret = entry.key.kind == "Secret" && entry.key.group.empty();
  return entry.key.str() + ": " + (secret ? "it was not written; `hubtether status` says why" : outcome.message);
}

// A set's entry in the status: `old`, which may be null, unless there is news.
Json status_entry(const SetOutcome& set, const Json& old, WallTime now) {
  if (set.outcome.state == Outcome::State::pending) return old;
  const bool failed = set.outcome.state == Outcome::State::failed;
  Json entry = {{"name", set.name}, {"observedGeneration", set.generation}, {"result", failed ? "Failure" : "Success"}};
  if (failed) entry["failureMessage"] = shorten(set.outcome.message, max_message_bytes);
  if (contains(old, entry)) return old;

  entry["lastTransitionTime"] = format_time(now);
  if (!failed) entry["firstSuccessTime"] = format_time(now);
  if (old.contains("firstSuccessTime")) entry["firstSuccessTime"] = old["firstSuccessTime"];
  return entry;
}

Json::array_t status_entries(const KindReport& kind, const Json& old_entries, WallTime now) {
  static const Json none;
  std::map<std::string, const Json*> old;
  for (const Json& entry : elements(old_entries)) old[text_at(entry, "name")] = &entry;

  Json::array_t entries;
  for (const SetOutcome& set : kind.sets) {
    Json entry = status_entry(set, old.contains(set.name) ? *old[set.name] : none, now);
    if (!entry.is_null()) entries.push_back(std::move(entry));
  }
  if (entries.size() > max_sets_per_kind) {
    std::ranges::sort(entries, {},
                      [](const Json& entry) { return std::pair(!is_failure(entry), text_at(entry, "name")); });
    entries.resize(max_sets_per_kind);
  }
  return entries;
}

Json updated_status(Json status, const std::vector<KindReport>& kinds, WallTime now) {
  if (!status.is_object()) status = Json::object();
  std::vector<std::string> troubles;
  bool pending = false;
  for (const KindReport& kind : kinds) {
    if (!kind.listed) {
      troubles.push_back(kind.kind + "s cannot be listed");
      continue;
    }
    const Json::array_t entries = status_entries(kind, at(status, kind.status_field), now);
    status[kind.status_field] = entries;
    if (entries.empty()) status.erase(kind.status_field);
    for (const Json& entry : entries) {
      if (is_failure(entry)) troubles.push_back(kind.kind + " " + text_at(entry, "name") + " failed");
    }
    pending = pending || std::ranges::any_of(
                             kind.sets, [](const auto& set) { return set.outcome.state == Outcome::State::pending; });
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
                      {"uid", text_at(record, "metadata", "uid")}};
  return {{"apiVersion", cluster_sync_version},
          {"kind", "ClusterSync"},
          {"metadata", {{"namespace", hub_ns}, {"name", name_of(record)}, {"ownerReferences", Json::array({owner})}}},
          {"spec", Json::object()}};
}

}  // namespace

Outcome combined_outcome(const std::vector<const Desired*>& entries, Inputs& inputs) {
  std::vector<std::string> failures;
  std::optional<int> first_failed_wave, first_pending_wave;
  for (const Desired* entry : entries) {
    const Outcome outcome = is_at_rest(entry->mode) ? Outcome{} : inputs.outcome(*entry);
    if (outcome.state == Outcome::State::synced) continue;
    auto& first = outcome.state == Outcome::State::failed ? first_failed_wave : first_pending_wave;
    first = std::min(first.value_or(entry->wave), entry->wave);
    if (outcome.state == Outcome::State::failed) failures.push_back(failure_message(*entry, outcome));
  }
  // What comes after a failed wave may wait for as long as that fails, and must not hide it.
  if (first_pending_wave && (!first_failed_wave || *first_pending_wave <= *first_failed_wave)) return {};
  return {failures.empty() ? Outcome::State::synced : Outcome::State::failed, join(failures, "\n")};
}

void report(const std::vector<KindReport>& kinds, const std::string& hub_ns, Inputs& inputs, Rendering& rendering) {
  const std::string source = "ClusterSync";
  const std::string name = name_of(inputs.record());
  const Collection& found =
      inputs.read({.api_version = cluster_sync_version, .kind = "ClusterSync", .ns = hub_ns, .name = name});
  if (!found.ready()) {
    rendering.sources[source].error = "cannot report results: " + why_unreadable(found);  // it holds no prune back
    return;
  }
  if (!inputs.tenure()) return;

  const Json* live = find(found, name);
  if (!live) {
    rendering.add(create(Side::hub, new_cluster_sync(inputs.record(), hub_ns), source));
    return;
  }
  Json wanted = *live;
  Json status = updated_status(at(*live, "status"), kinds, inputs.now());
  if (!status.empty() || live->contains("status")) wanted["status"] = std::move(status);
  if (auto update = edit(Side::hub, *live, wanted, source, "status")) rendering.add(std::move(*update));
}

}  // namespace hubtether::rules::hive
