// Hive's SyncSets and SelectorSyncSets, pulled by the worker: which sets apply, and what each of them wants.
#include "syncsets.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/digest.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace hive {
namespace {

constexpr const char* set_version = "hive.openshift.io/v1";
constexpr int secrets_wave = 1;

std::string indexed(const char* list, std::size_t index) { return list + ("[" + std::to_string(index) + "]"); }

std::string or_default(const std::string& ns) { return ns.empty() ? "default" : ns; }

// A misspelt mode counts as Sync, so that it disowns nothing.
bool prunes(const Json& set) {
  const std::string& mode = text_at(set, "spec", "resourceApplyMode");
  return !mode.empty() && mode != "Upsert" && !asks_to_be_kept(set);
}

// Turns a set's spec into a Set.
class SetReader {
 public:
  SetReader(const Json& object, Inputs& inputs)
      : object_(object),
        spec_(at(object, "spec")),
        labels_(at(inputs.record(), "metadata", "labels")),
        inputs_(inputs) {}

  // Nothing, if the set is for other clusters.
  std::optional<Set> read() && {
    set_ = {text_at(object_, "kind"), name_of(object_), integer(at(object_, "metadata", "generation"))};
    set_.version = fmt::format("{} {} {}", uid_of(object_), set_.generation, Digest::of(dump(labels_)).hex());
    set_.relocating = is_relocating(object_);
    const Result<bool> chosen = applies();
    if (chosen && !*chosen) return std::nullopt;
    if (!chosen) note("", chosen.error());
    if (!defect_of(object_).empty()) note("", {defect_of(object_)});
    read_modes();
    read_each("resources", &SetReader::read_resource);
    read_each("secretMappings", &SetReader::read_secret_mapping);
    read_each("patches", &SetReader::read_patch);
    if (!set_.mistake.empty()) set_.objects.clear();
    return std::move(set_);
  }

 private:
  Result<bool> applies() const {
    if (set_.kind == "SelectorSyncSet") return selects(at(spec_, "clusterDeploymentSelector"), labels_);
    return std::ranges::any_of(elements(at(spec_, "clusterDeploymentRefs")),
                               [&](const Json& ref) { return text_at(ref, "name") == name_of(inputs_.record()); });
  }

  void note(const std::string& where, const Error& mistake) {
    if (set_.mistake.empty()) set_.mistake = where.empty() ? mistake.message : where + ": " + mistake.message;
  }

  void read_modes() {
    Desired asked;
    if (const auto read = read_annotations(object_, asked); !read) note("", read.error());
    policy_ = std::move(asked.policy);

    const std::string& mode = text_at(spec_, "resourceApplyMode");
    set_.prunes = prunes(object_);
    if (!mode.empty() && mode != "Sync" && mode != "Upsert") note("resourceApplyMode", {"it must be Sync or Upsert"});

    // CreateOrUpdate only spares Hive the last-applied annotation, which server-side apply has no use for.
    const std::string& behavior = text_at(spec_, "applyBehavior");
    if (behavior == "CreateOnly") {
      set_.mode = Mode::create_only;
    } else if (!behavior.empty() && behavior != "Apply" && behavior != "CreateOrUpdate") {
      note("applyBehavior", {"it must be Apply, CreateOnly or CreateOrUpdate"});
    }
  }

  void read_each(const char* list, Result<> (SetReader::*read_item)(const Json&)) {
    const Json::array_t& items = elements(at(spec_, list));
    for (std::size_t i = 0; i < items.size(); ++i) {
      try {
        if (const Result<> done = (this->*read_item)(items[i]); !done) note(indexed(list, i), done.error());
      } catch (const Json::exception& error) {
        note(indexed(list, i), unexpected_shape(error));
      }
    }
  }

  Result<> read_resource(const Json& written) {
    Json resource = written;
    Result<> expanded;
    if (is_true(at(spec_, "enableResourceTemplates"))) expanded = expand_templates(resource, labels_, "");
    const Result<> read = for_each_manifest(resource, [&](const Json& manifest) {
      Key key = key_of(Side::worker, manifest);
      key.ns = stored_namespace(key, "default", inputs_);
      set_.named.insert(key);
      if (asks_to_be_kept(manifest)) set_.kept.insert(key);
      return add(manifest, key.ns).map([](const Desired*) {});
    });
    return expanded ? read : expanded;
  }

  Result<> read_secret_mapping(const Json& mapping) {
    const Json& target = at(mapping, "targetRef");
    const std::string& home = namespace_of(object_);
    Key source{Side::hub, "", "Secret", text_at(mapping, "sourceRef", "namespace"),
               text_at(mapping, "sourceRef", "name")};
    if (source.name.empty() || text_at(target, "name").empty()) return fail("sourceRef and targetRef need a name");
    set_.named.insert({Side::worker, "", "Secret", or_default(text_at(target, "namespace")), text_at(target, "name")});
    if (source.ns.empty()) source.ns = home;
    if (auto valid = check_identity("v1", source); !valid) return valid;
    if (source.ns.empty()) return fail("a SelectorSyncSet's sourceRef needs a namespace");
    if (!home.empty() && source.ns != home) return fail("sourceRef must be in the SyncSet's own namespace");

    const Collection& found =
        inputs_.read({.api_version = "v1", .kind = "Secret", .ns = source.ns, .name = source.name});
    const Json* secret = find(found, source.name);
    if (!secret) {
      const std::string why = found.ready() ? " is not on the hub" : " cannot be read: " + why_unreadable(found);
      if (set_.setback.empty()) set_.setback = source.str() + why;
      return {};
    }
    Json copy = portable(*secret);
    copy["metadata"]["name"] = text_at(target, "name");
    copy["metadata"]["namespace"] = or_default(text_at(target, "namespace"));
    const Result<Desired*> entry = add(copy, namespace_of(copy));
    if (!entry) return fail(entry.error());
    (*entry)->wave = secrets_wave;
    (*entry)->edition = {*secret, dump(at(*secret, "data"))};
    if (asks_to_be_kept(*secret)) set_.kept.insert((*entry)->key);
    if (is_relocating(*secret)) (*entry)->mode = Mode::frozen;
    if (const auto read = read_annotations(*secret, **entry); !read) return fail(source.str(), read.error());
    return {};
  }

  Result<> read_patch(const Json& item) {
    const std::string& api_version = text_at(item, "apiVersion");
    const Key key{Side::worker, group_of(api_version), text_at(item, "kind"), text_at(item, "namespace"),
                  text_at(item, "name")};
    if (auto valid = check_identity(api_version, key); !valid) return valid;
    const auto differs = [&](const SetPatch& other) { return other.target == key && other.api_version != api_version; };
    if (std::ranges::any_of(set_.patches, differs)) return fail("all patches of one object must use one apiVersion");
    set_.patches.push_back({key, api_version, {"merge", Json::object()}});  // a malformed patch has a target too

    Json source = text_at(item, "patch");
    if (is_true(at(spec_, "enablePatchTemplates"))) {
      if (auto done = expand_templates(source, labels_, "patch"); !done) return done;
    }
    Result<Patch> patch = parse_patch(text_at(item, "patchType"), text(source));
    if (!patch) return fail(patch.error());
    set_.patches.back().patch = std::move(*patch);
    return {};
  }

  // Of two listings of one object, the later counts.
  Result<Desired*> add(Json manifest, const std::string& ns) {
    if (const Json& labels = at(manifest, "metadata", "labels");
        at(manifest, "metadata").is_object() && (labels.is_object() || labels.is_null())) {
      manifest["metadata"]["labels"]["hive.openshift.io/managed"] = "true";
    }
    Result<Desired> entry = manifest_entry(manifest, set_.source());
    if (!entry) return fail(entry.error());
    move_to_namespace(*entry, ns);
    entry->mode = set_.relocating ? Mode::frozen : set_.mode;
    entry->layer = set_.layer();
    entry->adopt = true;
    entry->keep |= !set_.prunes;
    entry->policy.add(policy_);
    Desired& slot = set_.objects[entry->key];
    slot = std::move(*entry);
    return &slot;
  }

  const Json& object_;
  const Json& spec_;
  const Json& labels_;
  Inputs& inputs_;
  Set set_;
  Policy policy_;
};

// Appends the sets of this kind that apply to the record. False if they cannot be listed.
bool gather(const std::string& kind, const std::string& ns, Inputs& inputs, std::vector<Set>& sets,
            Rendering& rendering) {
  const Collection& all =
      inputs.read({.api_version = set_version,
                   .kind = kind,
                   .ns = ns,
                   .fields = {"/metadata/uid", "/metadata/generation", "/metadata/deletionTimestamp",
                              "/metadata/annotations/hive.openshift.io~1relocate",
                              "/metadata/annotations/hubtether.io~1keep", "/metadata/annotations/hubtether.io~1ignore",
                              "/metadata/annotations/hubtether.io~1recreate", "/spec"},
                   .milestones = {"/spec/resourceApplyMode"}});
  if (!all.ready()) {
    rendering.sources[all_sources_like(kind)].fail("cannot list " + kind + "s: " + why_unreadable(all));
    return false;
  }
  for (const Json& object : all.objects) {
    std::optional<Set> set = SetReader(object, inputs).read();
    SourceResult& result = rendering.sources[kind + "/" + name_of(object)];
    result.disowns = !prunes(object) || is_relocating(object);  // even if it has just stopped applying
    result.edition = {object, std::to_string(integer(at(object, "metadata", "generation")))};
    if (!set) {
      result.error = defect_of(object);  // it can hide no object of this cluster's, so it holds no prune back
      continue;
    }
    set->edition = result.edition;
    result.version = set->version;
    result.uid = uid_of(object);
    if (!is_terminating(object) || set->relocating || !set->mistake.empty()) {
      sets.push_back(std::move(*set));
    } else {
      result.state = SourceResult::State::terminating;
    }
  }
  return true;
}

Outcome outcome_of(const Set& set, Inputs& inputs) {
  if (set.relocating) return {};
  if (!set.error().empty()) return {Outcome::State::failed, set.error()};
  std::vector<const Desired*> entries = set.carriers;
  for (const auto& [key, entry] : set.objects) entries.push_back(&entry);
  return combined_outcome(entries, inputs);
}

Rendering render_sets(Inputs& inputs, const std::string& hub_ns) {
  Rendering rendering;
  std::vector<Set> sets;  // in the order that Hive takes them, which is the order of their patches
  std::vector<KindReport> kinds{{"SyncSet", "syncSets"}, {"SelectorSyncSet", "selectorSyncSets"}};
  for (KindReport& kind : kinds) {
    kind.listed = gather(kind.kind, kind.kind == "SyncSet" ? hub_ns : "", inputs, sets, rendering);
  }
  place_patches(sets, inputs);

  for (KindReport& kind : kinds) {
    for (const Set& set : sets) {
      if (set.kind == kind.kind) kind.sets.push_back({set.name, set.generation, outcome_of(set, inputs)});
    }
  }
  for (Set& set : sets) {
    SourceResult& result = rendering.sources[set.source()];
    if (!set.error().empty()) {
      result.fail(set.error());
      result.named = std::move(set.named);
      result.kept = std::move(set.kept);
    }
    for (auto& [key, entry] : set.objects) result.objects.push_back(std::move(entry));
  }
  report(kinds, hub_ns, inputs, rendering);
  return rendering;
}

}  // namespace
}  // namespace hive

Rule sync_sets(std::string name, const std::string& hub_ns) {
  return {.name = std::move(name),
          .render = [hub_ns](Inputs& inputs) { return hive::render_sets(inputs, hub_ns); },
          .any_kind = true,
          .permissions = {
              {Side::hub, hive::set_version, "SyncSet", hub_ns, read_verbs},
              {Side::hub, hive::set_version, "SelectorSyncSet", "", read_verbs},
              {Side::hub, "v1", "Secret", hub_ns, read_verbs},
              {Side::hub, hive::cluster_sync_version, "ClusterSync", hub_ns, {"get", "list", "watch", "create"}},
              {Side::hub, hive::cluster_sync_version, "ClusterSync", hub_ns, {"patch"}, "status"},
              {Side::worker, "*", "*", "", {"*"}}}};
}

}  // namespace hubtether::rules
