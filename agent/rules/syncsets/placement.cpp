// Folds each patch into the object that some set applies, or else makes it an entry of its own.

#include "hubtether/rules/kinds.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"
#include "syncsets.h"

namespace hubtether::rules::hive {
namespace {

constexpr int patches_wave = 2;

// One set's patches of one object, in order.
struct PatchGroup {
  Set* set;
  std::string api_version;
  std::vector<Patch> patches;
};

class Placement {
 public:
  explicit Placement(Inputs& inputs) : inputs_(inputs) {}

  void place_all(std::vector<Set>& sets) {
    for (Set& set : sets) {
      for (auto& [key, entry] : set.objects) listed_[key].push_back(&entry);
    }
    for (Set& set : sets) {
      for (const SetPatch& each : set.patches) {
        std::vector<PatchGroup>& groups = patched_[target_of(each)];
        if (groups.empty() || groups.back().set != &set) groups.push_back({&set, each.api_version});
        groups.back().patches.push_back(each.patch);
      }
    }
    for (const auto& [key, groups] : patched_) place(key, groups);
  }

 private:
  const Collection& read(const Key& key, const std::string& api_version) {
    return inputs_.read({.side = Side::worker,
                         .api_version = api_version,
                         .kind = key.kind,
                         .ns = or_default(key.ns),
                         .name = key.name,
                         .any_spelling = true});
  }

  // Hive hands a patch's kind to kubectl, which takes it in any case, or as a plural.
  Key target_of(const SetPatch& patch) {
    const std::string spelt = lowercase(patch.target.kind);
    for (auto each = listed_.lower_bound({Side::worker, patch.target.group}); each != listed_.end(); ++each) {
      const Key& key = each->first;
      if (key.group != patch.target.group) break;
      if (key.name != patch.target.name || (lowercase(key.kind) != spelt && usual_plural(key.kind) != spelt)) continue;
      Key target = patch.target;
      target.kind = key.kind;
      if (stored_namespace(target, "default", inputs_) == key.ns) return key;
    }
    if (const Json* live = find(read(patch.target, patch.api_version), patch.target.name))
      return key_of(Side::worker, *live);
    Key missing = patch.target;
    missing.ns = stored_namespace(missing, "default", inputs_);
    return missing;
  }

  void place(const Key& key, const std::vector<PatchGroup>& groups) {
    const std::vector<Desired*>& listings = listed_[key];
    Desired* carrier = listings.empty() || listings.back()->mode == Mode::create_only ? nullptr : listings.back();
    const std::string manifest = carrier != nullptr ? carrier->body : "";
    std::vector<Patch> all;
    for (const PatchGroup& group : groups) all.insert(all.end(), group.patches.begin(), group.patches.end());

    std::span<const Patch> remaining = all;
    std::vector<const PatchGroup*> folded;
    for (const PatchGroup& group : groups) {
      Set& set = *group.set;
      if (set.relocating || !set.mistake.empty()) {
        // Applying the object now would drop this set's patches from it.
        if (carrier != nullptr && !is_at_rest(carrier->mode)) carrier->mode = Mode::paused;
      } else if (carrier != nullptr && (is_at_rest(carrier->mode) || fold(group, manifest, *carrier))) {
        if (carrier->source != set.source()) set.carriers.push_back(carrier);
        folded.push_back(&group);
      } else {
        add_entry(key, group, remaining);
      }
      remaining = remaining.subspan(group.patches.size());
    }
    for (const PatchGroup* group : folded) {
      if (!is_at_rest(carrier->mode)) add_removals(*group, *carrier);
    }
    for (Desired* listing : listings) {
      if (listing->body == manifest) listing->body = carrier->body;  // identical listings stay identical
    }
  }

  // Makes patches part of the object that a set applies. Sent by themselves, each write would undo the other.
  static bool fold(const PatchGroup& group, const std::string& manifest, Desired& carrier) {
    if (group.api_version != carrier.api_version) return false;
    std::optional<Json> result = patched(reparse(carrier.body), group.patches);
    if (result && outranks(carrier, {.source = group.set->source(), .layer = group.set->layer()})) {
      const Patch listed_later{is_built_in(carrier.key.group) ? "strategic" : "merge", reparse(manifest)};
      if (*result != listed_later.content) result = patched(*result, {listed_later});
    }
    if (!result || key_of(Side::worker, *result) != carrier.key) return false;
    carrier.body = dump(as_manifest(*result));
    return true;
  }

  // Server-side apply keeps other managers' fields, so a folded patch's removals are also sent as a patch.
  void add_removals(const PatchGroup& group, const Desired& carrier) {
    PatchGroup removals{group.set, group.api_version};
    const Json body = reparse(carrier.body);
    for (const Patch& patch : group.patches) {
      Patch part = removals_of(patch, carrier.key.kind);
      const bool stands = as_manifest(patched(body, {part}).value_or(Json::object())) == body;  // no later set undid it
      if (stands && !part.content.empty()) removals.patches.push_back(std::move(part));
    }
    if (removals.patches.empty()) return;
    const Json* live = find(read(carrier.key, group.api_version), carrier.key.name);
    if (live != nullptr && patched(*live, removals.patches) != *live)
      add_entry(carrier.key, removals, removals.patches);
  }

  // `remaining` are the group's own patches, and then those of the later sets.
  void add_entry(const Key& key, const PatchGroup& group, std::span<const Patch> remaining) {
    Set& set = *group.set;
    const Collection& found = read(key, group.api_version);
    // Without the target, it is unknown which fields a later patch overrides.
    if (found.state == Collection::State::failed) {
      if (set.setback.empty()) set.setback = key.str() + " cannot be read: " + found.error;
      return;
    }
    const Json* target = find(found, key.name);
    const Json live = target != nullptr ? *target : Json();
    Json body = Json::array();
    for (std::size_t i = 0; i < group.patches.size(); ++i)
      body.push_back(patch_to_send(remaining[i], live, remaining.subspan(i + 1)));
    Desired entry{.key = key,
                  .api_version = group.api_version,
                  .body = dump(body),
                  .mode = Mode::patch,
                  .source = set.source(),
                  .wave = patches_wave,
                  .version = version_of(live)};
    entry.key.subresource = "patch by " + set.source();
    Desired& slot = set.objects[entry.key];
    slot = std::move(entry);
  }

  Inputs& inputs_;
  std::map<Key, std::vector<Desired*>> listed_;  // in the order of the sets; the last wins
  std::map<Key, std::vector<PatchGroup>> patched_;
};

}  // namespace

void place_patches(std::vector<Set>& sets, Inputs& inputs) { Placement(inputs).place_all(sets); }

}  // namespace hubtether::rules::hive
