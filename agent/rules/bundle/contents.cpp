#include "contents.h"

#include <fmt/core.h>

#include <algorithm>

#include "files.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/helm.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules::bundles {
namespace {

// An API server takes no larger request, and may hang up on one before it says why.
constexpr std::size_t max_manifest_bytes = std::size_t{3} << 20;

// Twice the largest CRDs. The event loop holds a manifest as a tree while it writes it.
constexpr std::size_t max_manifest_values = 50'000;

std::size_t count_values(const Json& value) {
  std::size_t count = 1;
  if (!value.is_structured()) return count;
  for (const Json& inner : value) count += count_values(inner);
  return count;
}

// Pods find their accounts and their config in place, and no webhook is asked before its server can be there.
int wave_of(const Desired& entry) {
  return is_server_extension(entry.key) ? 2 : is_workload(entry.key) ? 1 : entry.wave;
}

// An export's owners are in the cluster that it came from. Here the garbage collector would find none, and delete it.
void drop_owners(Desired& entry) {
  Json body = reparse(entry.body);
  body["metadata"].erase("ownerReferences");
  entry.body = dump(body);
}

bool runs_to_completion(const Key& key) {
  return (key.group == "batch" && key.kind == "Job") || (key.group.empty() && key.kind == "Pod");
}

struct Contents {
  const std::string& source;
  const BundleOptions& options;
  const Profile& worker;
  const IsNamespaced& is_namespaced;

  std::map<Key, Desired> entries;
  std::map<std::string, std::string> skipped;  // these two as in SourceResult
  std::set<Key> kept;
  std::size_t bytes_left = max_rendered_bytes;  // for values
  std::size_t rendered_bytes = 0;

  Result<> count_size(const Json& manifest) {
    const std::size_t size = dump(manifest).size();
    if (auto fits = check_manifest_size(size); !fits) return fits;
    if (count_values(manifest) > max_manifest_values)
      return fail(fmt::format("a manifest has more than {} values", max_manifest_values));
    rendered_bytes += size;
    return check_rendered_size(rendered_bytes);
  }

  Result<> take(const Json& written) {
    if (std::string why = helm::why_skipped(written); !why.empty()) {
      skipped[key_of(Side::worker, written).str()] = std::move(why);
      return {};
    }
    if (!may_have_placeholder(written)) return add(written);
    Json filled = written;
    const Result<> is_filled = fill_in(filled, worker, bytes_left);
    const Result<> added = add(filled);  // even so, as it may ask to be kept
    return is_filled ? added : is_filled;
  }

  Result<> add(const Json& manifest) {
    Key key = key_of(Side::worker, manifest);
    const auto ns = namespace_for(key, is_kind(key.kind) && is_namespaced(key), options);
    key.ns = ns.value_or(key.ns);
    const bool keep = asks_to_be_kept(manifest) || helm::asks_to_be_kept(manifest);
    if (keep) kept.insert(key);
    auto entry = count_size(manifest).and_then([&] { return manifest_entry(manifest, source); });
    if (!entry || !ns) return fail(entry ? ns.error() : entry.error());
    if (!uid_of(manifest).empty()) drop_owners(*entry);
    move_to_namespace(*entry, *ns);
    entry->keep = keep;
    entry->is_hook = helm::is_hook(manifest) && runs_to_completion(key);
    entry->policy.recreate |= entry->is_hook;
    entry->wave = wave_of(*entry);
    entry->adopt = options.adopt;
    entry->body.shrink_to_fit();
    entries[key] = std::move(*entry);
    return {};
  }
};

}  // namespace

Result<> check_manifest_size(std::size_t bytes) {
  if (bytes <= max_manifest_bytes) return {};
  return fail(fmt::format("an API server takes no object larger than {} MiB", max_manifest_bytes >> 20U));
}

Result<> check_rendered_size(std::size_t bytes) {
  if (bytes <= max_rendered_bytes) return {};
  return fail(fmt::format("as JSON, the bundle is larger than the limit of {} MiB", max_rendered_bytes >> 20U));
}

Result<std::string> namespace_for(const Key& key, bool is_namespaced, const BundleOptions& options) {
  std::string ns = !is_namespaced ? "" : key.ns.empty() ? options.to_ns : key.ns;
  if (options.namespaces.empty() || std::ranges::count(options.namespaces, ns) > 0) return ns;
  const std::string allowed = "the rule may write only inside " + join(options.namespaces, ", ");
  if (!is_namespaced) return fail("a " + key.kind + " is in no namespace, and " + allowed);
  return fail(key.str() + (key.ns.empty() ? " names no namespace, and " : " is outside: ") + allowed);
}

SourceResult render_bundle(const Json& bundle, const std::string& source, const BundleOptions& options,
                           const Profile& worker, const IsNamespaced& is_namespaced) {
  Contents contents{source, options, worker, is_namespaced};
  const Result<Release> release = release_of(bundle);
  const bool is_removal = release && release->removal != Release::Removal::none;
  Troubles troubles;
  if (!is_removal)
    troubles = read_files(bundle, [&](const Json& written, const std::string&) { return contents.take(written); });

  Desired asked;
  const Result<> annotated = read_annotations(bundle, asked);
  const std::string files = Digest::of(dump(at(bundle, "data")) + dump(at(bundle, "binaryData"))).hex();
  SourceResult result{.disowns = is_relocating(bundle) || asked.keep,
                      .version = uid_of(bundle) + files,
                      .uid = uid_of(bundle),
                      .release = release.value_or(Release())};
  if (is_relocating(bundle)) result.release.obstacle = "it has a relocate annotation";
  const std::string mistake = !defect_of(bundle).empty()  ? defect_of(bundle)
                              : !release                  ? release.error().message
                              : !troubles.mistake.empty() ? troubles.mistake
                              : !annotated                ? annotated.error().message
                                                          : "";
  if (!mistake.empty()) {
    result.fail(mistake);
    for (const auto& [key, entry] : contents.entries) result.named.insert(key);
    result.kept = std::move(contents.kept);
    result.mentioned = std::move(troubles.mentioned);
    result.opaque = troubles.opaque || !defect_of(bundle).empty();
  } else if (is_terminating(bundle) && !is_relocating(bundle)) {
    result.state = SourceResult::State::terminating;
    result.release = {};
  } else {
    result.skipped = std::move(contents.skipped);
    result.objects.reserve(contents.entries.size());
    for (auto& [key, entry] : contents.entries) {
      entry.mode = is_relocating(bundle) ? Mode::frozen : Mode::apply;
      entry.revision = release->revision;
      entry.keep |= asked.keep;
      entry.policy.add(asked.policy);
      result.objects.push_back(std::move(entry));
    }
  }
  return result;
}

}  // namespace hubtether::rules::bundles
