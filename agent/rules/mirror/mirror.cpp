// The mirror rule: copies objects, less what belongs to one cluster.
#include "allocated.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/catalog.h"
#include "hubtether/rules/kinds.h"
#include "hubtether/rules/objects.h"
#include "hubtether/rules/sources.h"

namespace hubtether::rules {
namespace {

SourceResult copy_of(Json object, const MirrorOptions& options) {
  const Side to = options.up ? Side::hub : Side::worker;
  const Key original = key_of(to, object);
  if (is_cluster_local(original, object)) return {};
  SourceResult result{.disowns = is_relocating(object), .uid = uid_of(object)};
  Desired asked;
  if (const auto read = read_annotations(object, asked); !read) result.fail(read.error().message);
  if (!defect_of(object).empty()) result.fail(defect_of(object));
  if (is_terminating(object) && !result.disowns) result.state = SourceResult::State::terminating;

  drop_allocated(original, object);
  object = portable(std::move(object));
  if (!original.ns.empty() && !options.to_ns.empty()) object["metadata"]["namespace"] = options.to_ns;
  Desired& desired = result.objects.emplace_back(own(to, object, options.ns.empty() ? original.ns : ""));
  desired.adopt = options.adopt;
  desired.keep = asked.keep;
  desired.drops_nulls = is_built_in(original.group);  // a custom resource has only those that its schema allows
  desired.policy = std::move(asked.policy);
  if (result.state == SourceResult::State::failed) desired.mode = Mode::paused;
  if (result.disowns) desired.mode = Mode::frozen;
  return result;
}

}  // namespace

Rule mirror(std::string name, const MirrorOptions& options) {
  const Side from = options.up ? Side::worker : Side::hub;
  const Side to = options.up ? Side::hub : Side::worker;
  Rule rule{.name = std::move(name),
            .each = Rule::PerObject{{from, options.api_version, options.kind, options.ns, options.label_selector},
                                    [options](Json object) { return copy_of(std::move(object), options); }},
            .targets = {{to, options.api_version, options.kind, options.to_ns}},
            .permissions = {{from, options.api_version, options.kind, options.ns, read_verbs},
                            {to, options.api_version, options.kind, options.to_ns, owner_verbs}}};
  // The API server lets no one hand out rights that they lack, short of these two verbs.
  if (group_of(options.api_version) == "rbac.authorization.k8s.io") {
    const bool binding = options.kind.ends_with("Binding");
    const std::string ns = options.kind.starts_with("Cluster") ? "" : options.to_ns;
    for (const char* role : {"Role", "ClusterRole"}) {
      if (!binding && options.kind != role) continue;
      if (options.kind == "ClusterRoleBinding" && role == std::string_view("Role")) continue;
      rule.permissions.push_back({to, options.api_version, role, ns, {binding ? "bind" : "escalate"}});
    }
  }
  return rule;
}

}  // namespace hubtether::rules
