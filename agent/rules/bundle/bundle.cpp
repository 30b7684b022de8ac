// The bundle rule: ConfigMaps or Secrets on the hub that hold manifests for the worker.
#include <algorithm>

#include "files.h"
#include "hubtether/core/digest.h"
#include "hubtether/core/marks.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace bundles {
namespace {

// Pods find their accounts and their config in place, and no webhook is asked before its server can be there.
int wave_of(const Desired& entry) {
  return is_server_extension(entry.key) ? 2 : is_workload(entry.key) ? 1 : entry.wave;
}

Result<std::string> namespace_for(const Key& key, const BundleOptions& options, Inputs& inputs) {
  if (options.namespaces.empty()) return stored_namespace(key, options.to_ns, inputs);
  const std::string allowed = "the rule may write only inside " + join(options.namespaces, ", ");
  if (!is_namespaced(key, inputs)) return fail("a " + key.kind + " is in no namespace, and " + allowed);
  const std::string& ns = key.ns.empty() ? options.to_ns : key.ns;
  if (std::ranges::count(options.namespaces, ns) > 0) return ns;
  return fail(key.str() + (key.ns.empty() ? " names no namespace, and " : " is outside: ") + allowed);
}

SourceResult render_bundle(const Json& bundle, Contents contents, const BundleOptions& options, Inputs& inputs) {
  const std::string files = Digest::of(dump(at(bundle, "data")) + dump(at(bundle, "binaryData"))).hex();
  SourceResult result{.disowns = is_relocating(bundle), .version = uid_of(bundle) + files, .uid = uid_of(bundle)};
  std::string mistake = defect_of(bundle).empty() ? contents.mistake : defect_of(bundle);
  Desired asked;
  if (const auto read = read_annotations(bundle, asked); !read && mistake.empty()) mistake = read.error().message;
  result.disowns |= asked.keep;

  std::map<Key, Desired> entries;
  for (auto& [entry, where] : contents.manifests) {
    const auto ns = namespace_for(entry.key, options, inputs);
    if (!ns && mistake.empty()) mistake = where + ": " + ns.error().message;
    if (!ns) continue;
    move_to_namespace(entry, *ns);
    entry.mode = is_relocating(bundle) ? Mode::frozen : Mode::apply;
    entry.wave = wave_of(entry);
    entry.adopt = options.adopt;
    entry.keep |= asked.keep;
    entry.policy.add(asked.policy);
    Desired& slot = entries[entry.key];
    slot = std::move(entry);
  }

  if (!mistake.empty()) {
    result.fail(mistake);
    for (const auto& [key, entry] : entries) result.named.insert(key);
    for (Key key : contents.kept) {
      key.ns = namespace_for(key, options, inputs).value_or(key.ns);
      result.kept.insert(std::move(key));
    }
    result.mentioned = contents.mentioned;
    result.opaque = contents.opaque || !defect_of(bundle).empty();
  } else if (is_terminating(bundle) && !is_relocating(bundle)) {
    result.state = SourceResult::State::terminating;
  } else {
    for (auto& [key, entry] : entries) result.objects.push_back(std::move(entry));
    for (auto& [key, why] : contents.skipped) result.skipped[key.str()] = std::move(why);
  }
  return result;
}

Rendering render_bundles(Inputs& inputs, const BundleOptions& options) {
  const std::string selector =
      marks::bundle_label + (options.label_selector.empty() ? "" : "," + options.label_selector);
  // Any version of the files may ask for an object to be kept, or be the one at which a standby stops.
  const WatchSpec all{.api_version = "v1",
                      .kind = options.kind,
                      .ns = options.ns,
                      .label_selector = selector,
                      .milestones = {"/data", "/binaryData"}};
  inputs.for_each(all, [options](Inputs& of_bundle, const Json& bundle) {
    const std::string source = options.kind + "/" + name_of(bundle);
    Rendering rendering;
    rendering.sources[source] = render_bundle(bundle, read_files(bundle, source), options, of_bundle);
    return rendering;
  });
  Rendering rendering;
  if (const Collection& listed = inputs.read_state(all); !listed.ready())
    rendering.sources[all_sources_like(options.kind)].fail("cannot list " + options.kind + "s: " + listed.error);
  return rendering;
}

}  // namespace
}  // namespace bundles

Rule bundle(std::string name, const BundleOptions& options) {
  Rule rule{.name = std::move(name),
            .render = [options](Inputs& inputs) { return bundles::render_bundles(inputs, options); },
            .any_kind = true,
            .namespaces = options.namespaces,
            .permissions = {{Side::hub, "v1", options.kind, options.ns, read_verbs}},
            .from_secrets = options.kind == "Secret",
            .has_bundles = true};
  for (const std::string& ns : options.namespaces.empty() ? std::vector<std::string>{""} : options.namespaces) {
    rule.permissions.push_back({Side::worker, "*", "*", ns, {"*"}});
  }
  return rule;
}

}  // namespace hubtether::rules
