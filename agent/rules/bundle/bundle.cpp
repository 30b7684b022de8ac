// The bundle rule: ConfigMaps or Secrets on the hub that hold manifests for the worker.
//
// The bundles of one application are one source. Of those that select the worker, all of the highest revision stand.
#include <algorithm>

#include "contents.h"
#include "hubtether/core/field_path.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/manifests.h"
#include "hubtether/rules/objects.h"

namespace hubtether::rules {
namespace bundles {
namespace {

const Json& annotation_of(const Json& bundle, const char* key) { return at(bundle, "metadata", "annotations", key); }

std::string pointer_to(const char* section, const std::string& key) {
  return to_pointer(FieldPath{"metadata", section, key});
}

// Each label and value is asked for by itself, so that a change renders only the bundles that read it.
Profile profile_of(Inputs& inputs) {
  const auto entry = [&inputs](const char* section, const std::string& key) {
    const Json record = inputs.record({pointer_to(section, key)});
    const Json& found = at(record, "metadata", section, key);
    return found.is_string() ? std::optional(text(found)) : std::nullopt;
  };
  return {name_of(inputs.record({})), [entry](const std::string& key) { return entry("labels", key); },
          [entry](const std::string& name) { return entry("annotations", std::string(marks::value_prefix) + name); }};
}

// A selector or a revision that cannot be read might be the one that stands. So it does, and the application fails.
std::vector<std::string> standing_bundles(Inputs& inputs, const std::vector<Summary>& bundles) {
  std::vector<std::string> names;
  std::pair<bool, Revision> highest;
  for (const auto& [name, bundle] : bundles) {
    const std::pair rank(!is_terminating(bundle) || is_relocating(bundle), revision_of(bundle).value_or(max_revision));
    const auto selector = selector_of(bundle);
    const bool is_for_some = selector && annotation_of(bundle, marks::workers).is_string();
    if (rank < highest || (is_for_some && !profile_of(inputs).is_selected_by(*selector))) continue;
    if (rank > highest) names.clear();
    highest = rank;
    names.push_back(name);
  }
  return names;
}

// Of two bundles that stand together, and want one object with different content, the first by name wins.
void add_bundle(SourceResult& all, SourceResult next) {
  std::map<Key, std::size_t> positions;
  for (const Desired& entry : all.objects) positions.emplace(entry.key, positions.size());
  for (Desired& entry : next.objects) {
    if (!positions.contains(entry.key)) {
      all.objects.push_back(std::move(entry));
    } else if (all.error.empty() && all.objects[positions.at(entry.key)].body != entry.body) {
      all.error = "two of its bundles have the same revision, and differ on " + entry.key.str();
    }
  }
  if (next.state == SourceResult::State::failed && all.state != next.state) all.fail(next.error);
  all.named.merge(next.named);
  all.kept.merge(next.kept);
  all.mentioned.merge(next.mentioned);
  all.skipped.merge(next.skipped);
  all.opaque |= next.opaque;
  all.disowns |= next.disowns;
  all.version += next.version;
  all.uid += next.uid;
  all.release.removal = std::min(all.release.removal, next.release.removal);
  if (all.release.obstacle.empty()) all.release.obstacle = next.release.obstacle;
}

Rendering render_app(Inputs& inputs, const std::vector<Json>& standing, const BundleOptions& options) {
  const std::string& app = app_of(standing.front());
  const std::string source = options.kind + "/" + app;
  const Profile worker = profile_of(inputs);
  Rendering rendering;
  SourceResult& all = rendering.sources[source];
  for (const Json& bundle : standing) {
    SourceResult one =
        render_bundle(bundle, source, options, worker, [&](const Key& key) { return is_namespaced(key, inputs); });
    if (!one.error.empty() && name_of(bundle) != app) one.error = name_of(bundle) + ": " + one.error;
    &bundle == &standing.front() ? void(all = std::move(one)) : add_bundle(all, std::move(one));
  }
  all.is_one_object = standing.size() == 1 && name_of(standing.front()) == app;
  all.release.has_mistake = all.state == SourceResult::State::failed;
  if (all.release.has_mistake) {
    all.release.obstacle = all.error;
    for (const Desired& entry : std::exchange(all.objects, {})) all.named.insert(entry.key);
  }
  return rendering;
}

// By gzip or by values. Base64 hides whether it has any.
bool may_expand(const Json& bundle) {
  return at(bundle, "kind") == "Secret" || bundle.contains("binaryData") || may_have_placeholder(at(bundle, "data"));
}

Rendering render_bundles(Inputs& inputs, const BundleOptions& options) {
  const std::string selector =
      marks::bundle_label + (options.label_selector.empty() ? "" : "," + options.label_selector);
  // Any version of the files may ask for an object to be kept, or be the one at which a standby stops.
  const WatchSpec all{.api_version = "v1",
                      .kind = options.kind,
                      .ns = options.ns,
                      .label_selector = selector,
                      .milestones = {"/data", "/binaryData"},
                      .summary = bundle_summary(),
                      .grouped_by = pointer_to("annotations", marks::app)};
  inputs.for_each_group(all, standing_bundles, [options](Inputs& of_app, const std::vector<Json>& standing) {
    return render_app(of_app, standing, options);
  });
  Rendering rendering;
  if (const Collection& listed = inputs.read_state(all); !listed.ready())
    rendering.sources[all_sources_like(options.kind)].fail("cannot list " + options.kind + "s: " + listed.error);
  return rendering;
}

}  // namespace
}  // namespace bundles

std::vector<std::string> bundle_summary() {
  const auto annotation = [](const char* key) { return bundles::pointer_to("annotations", key); };
  return {annotation(marks::app), annotation(marks::revision), annotation(marks::workers), annotation(marks::relocate),
          "/metadata/deletionTimestamp"};
}

const std::string& app_of(const Json& bundle) {
  const std::string& app = text(bundles::annotation_of(bundle, marks::app));
  return app.empty() ? name_of(bundle) : app;
}

Result<Selector> selector_of(const Json& bundle) {
  const auto selector = Selector::parse(text(bundles::annotation_of(bundle, marks::workers)));
  return selector ? selector : fail(marks::workers, selector.error());
}

Result<Revision> revision_of(const Json& bundle) {
  const Json& written = bundles::annotation_of(bundle, marks::revision);
  const auto number = written.is_null() ? 0 : parse_unsigned(trim(text(written)));
  if (number && *number <= max_revision) return *number;
  return fail(std::string(marks::revision) + " must be a whole number, from 0 to " + std::to_string(max_revision));
}

Result<Release> release_of(const Json& bundle) {
  using enum Release::Removal;
  if (!is_dns_subdomain(app_of(bundle))) return fail(std::string(marks::app) + " must be a name, as a bundle's is");
  const auto revision = selector_of(bundle).and_then([&](const Selector&) { return revision_of(bundle); });
  if (!revision) return fail(revision.error());
  const Json& deleted = bundles::annotation_of(bundle, marks::deleted);
  if (deleted.is_null()) return Release{*revision};
  const bool has_files = !is_blank(at(bundle, "data")) || !is_blank(at(bundle, "binaryData"));
  if (*revision == 0 || has_files || (deleted != "true" && deleted != "cascading"))
    return fail(std::string(marks::deleted) + " must be true or cascading, on a revision with no files");
  return Release{*revision, deleted == "true" ? keeping_data : cascading};
}

Rule bundle(std::string name, const BundleOptions& options) {
  Rule rule{.name = std::move(name),
            .render = [options](Inputs& inputs) { return bundles::render_bundles(inputs, options); },
            .may_expand = bundles::may_expand,
            .any_kind = true,
            .namespaces = options.namespaces,
            .permissions = {{Side::hub, "v1", options.kind, options.ns, read_verbs}},
            .from_secrets = options.kind == "Secret",
            .has_bundles = true,
            .keeps_sources = true};
  for (const std::string& ns : options.namespaces.empty() ? std::vector<std::string>{""} : options.namespaces) {
    rule.permissions.push_back({Side::worker, "*", "*", ns, {"*"}});
  }
  return rule;
}

}  // namespace hubtether::rules
