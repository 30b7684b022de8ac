// Reads one SyncSet or SelectorSyncSet: whether it applies, and what it lists, maps and patches.
#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/digest.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

constexpr int secrets_wave = 1;

std::string indexed(const char* list, std::size_t index) { return list + ("[" + std::to_string(index) + "]"); }

// Turns a set's spec into a Set.
class SetReader {
 public:
  SetReader(const Json& object, Inputs& inputs)
      : object_(object), spec_(at(object, "spec")), labels_(inputs), inputs_(inputs) {}

  std::optional<Set> read(const std::string& record_name) && {
    set_ = {text_at(object_, "kind"), name_of(object_), integer(at(object_, "metadata", "generation"))};
    set_.relocating = is_relocating(object_);
    const Result<bool> chosen = applies(set_.kind, spec_, record_name, labels_);
    const bool lost_its_refs =
        !defect_of(object_).empty() && set_.kind == "SyncSet" && at(spec_, "clusterDeploymentRefs").is_null();
    if (chosen && !*chosen && !lost_its_refs) return std::nullopt;
    if (!chosen) note("", chosen.error());
    if (!defect_of(object_).empty()) note("", {defect_of(object_)});
    read_modes();
    read_each("resources", &SetReader::read_resource);
    read_each("secretMappings", &SetReader::read_secret_mapping);
    read_each("patches", &SetReader::read_patch);
    set_.version = fmt::format("{} {} {}", uid_of(object_), set_.generation, Digest::of(dump(labels_.used())).hex());
    if (!set_.mistake.empty()) set_.objects.clear();
    return std::move(set_);
  }

 private:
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
    if (behavior == "CreateOnly") set_.mode = Mode::create_only;
    if (!behavior.empty() && behavior != "Apply" && behavior != "CreateOnly" && behavior != "CreateOrUpdate")
      note("applyBehavior", {"it must be Apply, CreateOnly or CreateOrUpdate"});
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
    const bool templated = is_true(at(spec_, "enableResourceTemplates"));
    Json filled_in = templated ? written : Json();
    const Result<> expanded = expand_templates(filled_in, labels_, "");
    const Json& resource = templated ? filled_in : written;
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
    if (text_at(mapping, "sourceRef", "name").empty() || text_at(target, "name").empty())
      return fail("sourceRef and targetRef need a name");
    set_.named.insert({Side::worker, "", "Secret", or_default(text_at(target, "namespace")), text_at(target, "name")});
    const Result<Key> valid = source_of(mapping, namespace_of(object_));
    if (!valid) return fail(valid.error());
    const Key& source = *valid;

    const Collection& found = inputs_.read(
        {.api_version = "v1", .kind = "Secret", .ns = source.ns, .name = source.name, .milestones = {"/data"}});
    const Json* secret = find(found, source.name);
    if (!secret) {
      const std::string why = found.ready()
                                  ? " is not on the hub"
                                  : " cannot be read; to grant it, run `hubtether fleet enroll --rights-only`, or "
                                    "apply what `hubtether manifests --hub` prints: " +
                                        why_unreadable(found);
      if (set_.setback.empty()) set_.setback = source.str() + why;
      return {};
    }
    Json copy = portable(*secret);
    copy["metadata"]["name"] = text_at(target, "name");
    copy["metadata"]["namespace"] = or_default(text_at(target, "namespace"));
    const Result<Desired*> entry = add(copy, namespace_of(copy));
    if (!entry) return fail(entry.error());
    (*entry)->wave = secrets_wave;
    if (asks_to_be_kept(*secret)) set_.kept.insert((*entry)->key);
    if (is_relocating(*secret)) (*entry)->mode = Mode::frozen;
    if (const auto read = read_annotations(*secret, **entry); !read) return fail(source.str(), read.error());
    return {};
  }

  Result<> read_patch(const Json& item) {
    const std::string& api_version = text_at(item, "apiVersion");
    const Key key = target_of_patch(item);
    if (auto valid = check_identity(api_version, key); !valid) return valid;
    const auto differs = [&](const SetPatch& other) { return other.target == key && other.api_version != api_version; };
    if (std::ranges::any_of(set_.patches, differs)) return fail("all patches of one object must use one apiVersion");
    set_.patches.push_back({key, api_version, {"merge", Json::object()}});  // a malformed patch has a target too

    Json source = text_at(item, "patch");
    if (is_true(at(spec_, "enablePatchTemplates"))) {
      if (auto done = expand_templates(source, labels_, "patch"); !done) return done;
    }
    Result<Patch> patch = parse_patch(text_at(item, "patchType"), text(source), patch_budget_);
    if (!patch) return fail(patch.error());
    set_.patches.back().patch = std::move(*patch);
    return {};
  }

  // Of two listings of one object, the later counts.
  Result<Desired*> add(const Json& manifest, const std::string& ns) {
    Result<Desired> entry = manifest_entry(manifest, set_.source(), {{"hive.openshift.io/managed", "true"}});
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
  Labels labels_;
  Inputs& inputs_;
  Set set_;
  Policy policy_;
  YamlBudget patch_budget_{.max_nodes = max_object_values};
};

}  // namespace

bool prunes(const Json& set) {
  const std::string& mode = text_at(set, "spec", "resourceApplyMode");
  return !mode.empty() && mode != "Upsert" && !asks_to_be_kept(set);
}

// The name and the namespace go into a role, where an empty one would mean all.
Result<Key> source_of(const Json& mapping, const std::string& home) {
  const std::string& ns = text_at(mapping, "sourceRef", "namespace");
  Key source{Side::hub, "", "Secret", ns.empty() ? home : ns, text_at(mapping, "sourceRef", "name")};
  if (const auto valid = check_identity("v1", source); !valid) return fail(valid.error());
  if (source.ns.empty()) return fail("a SelectorSyncSet's sourceRef needs a namespace");
  if (!home.empty() && source.ns != home) return fail("sourceRef must be in the SyncSet's own namespace");
  if (!is_dns_subdomain(source.name) || !is_dns_label(source.ns)) return fail("sourceRef cannot name a Secret");
  return source;
}

Key target_of_patch(const Json& patch) {
  return {Side::worker, group_of(text_at(patch, "apiVersion")), text_at(patch, "kind"), text_at(patch, "namespace"),
          text_at(patch, "name")};
}

Result<bool> applies(const std::string& kind, const Json& spec, const std::string& record_name, Labels& labels) {
  if (kind == "SelectorSyncSet") return selects(at(spec, "clusterDeploymentSelector"), labels);
  return std::ranges::any_of(elements(at(spec, "clusterDeploymentRefs")),
                             [&](const Json& ref) { return text_at(ref, "name") == record_name; });
}

std::optional<Set> read_set(const Json& object, const std::string& record_name, Inputs& inputs) {
  return SetReader(object, inputs).read(record_name);
}

}  // namespace hubtether::rules::hive
