// Hive's SyncSets and SelectorSyncSets, pulled by the worker: which sets apply, and what each of them wants.
#include "syncsets.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/rules/catalog.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace hive {
namespace {

constexpr const char* set_version = "hive.openshift.io/v1";

// Sets affect each other only where one patches an object that another lists or patches. The index omits the kind,
// which a patch may spell differently, and the namespace if the kind may be cluster-scoped.
std::string anywhere(const std::string& name) { return "*/" + name; }

std::string place_of(const Key& key) {
  if (!is_built_in(key.group) || is_known_cluster_scoped(key.group, key.kind)) return anywhere(key.name);
  return or_default(key.ns) + "/" + key.name;
}

std::string patching(const std::string& place) { return "patch " + place; }
std::string listing(const std::string& place) { return "list " + place; }
constexpr const char* template_start = "{{";  // also the place of an object that a template names

std::vector<std::string> places_in(const Json& set) {
  std::vector<std::string> values;
  for (const Json& resource : elements(at(set, "spec", "resources"))) {
    std::ignore = for_each_manifest(resource, [&](const Json& manifest) {
      const Key key = key_of(Side::worker, manifest);
      values.push_back(listing(key.str().find(template_start) == std::string::npos ? place_of(key) : template_start));
      return Result<>();
    });
  }
  for (const Json& mapping : elements(at(set, "spec", "secretMappings"))) {
    const Json& target = at(mapping, "targetRef");
    values.push_back(
        listing(place_of({Side::worker, "", "Secret", text_at(target, "namespace"), text_at(target, "name")})));
  }
  for (const Json& patch : elements(at(set, "spec", "patches"))) {
    const Key target = target_of_patch(patch);
    values.insert(values.end(), {patching(place_of(target)), patching(anywhere(target.name))});
  }
  return values;
}

constexpr Index by_place{places_in};

bool is_in_force(const Json& object, const Set& set) {
  return !is_terminating(object) || set.relocating || !set.mistake.empty();
}

// Renders one set, together with the patches of the sets that affect it.
class SetRenderer {
 public:
  SetRenderer(const std::string& hub_ns, std::string record_name)
      : record_name_(std::move(record_name)), specs_(sync_set_collections(hub_ns)) {}

  Rendering operator()(Inputs& inputs, const Json& object) const {
    Rendering rendering;
    SourceResult& result = rendering.sources[text_at(object, "kind") + "/" + name_of(object)];
    result.disowns = !prunes(object) || is_relocating(object);  // even if it has just stopped applying
    std::optional<Set> set = read_set(object, record_name_, inputs);
    if (!set) {
      result.error = defect_of(object);  // it is not for this cluster, so it blocks no prune
      return rendering;
    }
    result.version = set->version;
    result.uid = uid_of(object);
    if (is_in_force(object, *set)) {
      fill_in(result, std::move(*set), inputs);
    } else {
      result.state = SourceResult::State::terminating;
    }
    return rendering;
  }

 private:
  void fill_in(SourceResult& result, Set own, Inputs& inputs) const {
    std::vector<Set> sets = neighbours_of(own, inputs);
    const auto place = std::ranges::lower_bound(sets, hive_order(own), {}, hive_order);
    Set& set = *sets.insert(place, std::move(own));
    place_patches(sets, inputs);

    Reported& reported = result.reported.emplace(Reported{set.generation});
    for (const Desired* carrier : set.carriers) reported.carriers.push_back(*carrier);
    if (!set.error().empty()) {
      reported.outcome = {Outcome::State::failed, set.error()};
      result.fail(set.error());
      result.named = std::move(set.named);
      result.kept = std::move(set.kept);
    }
    if (set.relocating) reported.outcome = Outcome();
    for (auto& [key, entry] : set.objects) result.objects.push_back(std::move(entry));
  }

  static std::pair<int, std::string> hive_order(const Set& set) { return {set.layer(), set.name}; }

  // In Hive's order, and with only those of their patches that concern `own`.
  std::vector<Set> neighbours_of(const Set& own, Inputs& inputs) const {
    std::set<std::string> patched;  // names
    std::map<std::string, std::optional<Set>> seen;
    for (const auto& [key, entry] : own.objects) {
      if (!read_neighbours(patching(place_of(key)), inputs, seen)) continue;
      patched.insert(key.name);
      read_neighbours(listing(place_of(key)), inputs, seen);
    }
    for (const SetPatch& patch : own.patches) {
      const Key& target = patch.target;
      patched.insert(target.name);
      for (const std::string& value : {patching(target.ns.empty() ? anywhere(target.name) : place_of(target)),
                                       listing(place_of(target)), listing(anywhere(target.name))})
        read_neighbours(value, inputs, seen);
    }
    if (!patched.empty()) read_neighbours(listing(template_start), inputs, seen);

    std::vector<Set> sets;
    for (auto& [source, set] : seen) {
      if (!set) continue;
      std::erase_if(set->patches, [&](const SetPatch& patch) { return !patched.contains(patch.target.name); });
      std::erase_if(set->objects, [&](const auto& each) { return !patched.contains(each.first.name); });
      const auto place = std::ranges::lower_bound(sets, hive_order(*set), {}, hive_order);
      sets.insert(place, std::move(*set));
    }
    return sets;
  }

  // Adds the sets with this value in the index to `seen`, each read once. True if any of them is for this cluster.
  bool read_neighbours(const std::string& value, Inputs& inputs,
                       std::map<std::string, std::optional<Set>>& seen) const {
    bool any = false;
    Labels labels(inputs);
    for (const WatchSpec& spec : specs_) {
      const auto is_new = [&](const std::string& name, const Json& summary) {
        if (!applies(spec.kind, at(summary, "spec"), record_name_, labels).value_or(true)) return false;
        any = true;
        return seen.try_emplace(spec.kind + "/" + name).second;
      };
      for (const Json& object : inputs.select(spec, {Selection::By::index, value, is_new}).objects) {
        std::optional<Set> set = read_set(object, record_name_, inputs);
        if (set && is_in_force(object, *set)) seen[spec.kind + "/" + name_of(object)] = std::move(set);
      }
    }
    return any;
  }

  std::string record_name_;
  std::vector<WatchSpec> specs_;
};

Rendering render_sets(Inputs& inputs, const std::string& hub_ns) {
  const SetRenderer render_set(hub_ns, name_of(inputs.record({})));
  Rendering rendering;
  for (const auto& [kind, status_field] : set_kinds) {
    inputs.for_each(sets_of(kind, hub_ns), render_set);
    if (const Collection& all = inputs.read_state(sets_of(kind, hub_ns)); !all.ready())
      rendering.sources[all_sources_like(kind)].fail(fmt::format("cannot list {}s: {}", kind, why_unreadable(all)));
  }
  return rendering;
}

}  // namespace

WatchSpec sets_of(const std::string& kind, const std::string& hub_ns) {
  return {.api_version = set_version,
          .kind = kind,
          .ns = kind == "SyncSet" ? hub_ns : "",
          .fields = {"/metadata/uid", "/metadata/generation", "/metadata/deletionTimestamp", "/metadata/labels",
                     "/metadata/annotations", "/spec"},
          .milestones = {"/spec"},
          .index = &by_place,
          .summary = {"/spec/clusterDeploymentRefs", "/spec/clusterDeploymentSelector", "/metadata/deletionTimestamp"}};
}

}  // namespace hive

std::vector<WatchSpec> sync_set_collections(const std::string& hub_ns) {
  std::vector<WatchSpec> collections;
  collections.reserve(hive::set_kinds.size());
  for (const hive::SetKind& each : hive::set_kinds) collections.push_back(hive::sets_of(each.kind, hub_ns));
  return collections;
}

bool set_applies(const Json& set, const Json& record) {
  hive::Labels labels(record);
  return hive::applies(text_at(set, "kind"), at(set, "spec"), name_of(record), labels).value_or(false);
}

std::set<SecretName> secrets_mapped_in(const Json& set) {
  std::set<SecretName> secrets;
  for (const Json& mapping : elements(at(set, "spec", "secretMappings"))) {
    if (const auto source = hive::source_of(mapping, namespace_of(set))) secrets.insert({source->ns, source->name});
  }
  return secrets;
}

// The record's namespace also has the cloud's credentials, so Secrets are asked for by name.
Rule sync_sets(std::string name, const std::string& hub_ns, const SyncSetsOptions& options) {
  Rule rule{.name = std::move(name),
            .render = [hub_ns](Inputs& inputs) { return hive::render_sets(inputs, hub_ns); },
            .report = [hub_ns](Inputs& inputs) { return hive::report(inputs, hub_ns); },
            .any_kind = true,
            .permissions =
                {{Side::hub, hive::set_version, "SyncSet", hub_ns, read_verbs},
                 {Side::hub, hive::set_version, "SelectorSyncSet", "", read_verbs},
                 {Side::hub, hive::cluster_sync_version, "ClusterSync", hub_ns, {"get", "list", "watch", "create"}},
                 {Side::hub, hive::cluster_sync_version, "ClusterSync", hub_ns, {"patch"}, "status"},
                 {Side::worker, "*", "*", "", {"*"}}},
            .keeps_sources = true};
  for (const SecretName& secret : options.secrets)
    rule.permissions.push_back({Side::hub, "v1", "Secret", secret.ns, read_verbs, "", secret.name});
  return rule;
}

}  // namespace hubtether::rules
