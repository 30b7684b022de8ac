// The kubeslice rule: its permissions, and what holds alike for slices, gateways and service imports.
#include "kubeslice.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::rules::kubeslice_rule {
namespace {

bool is_zero(const Json& value) {
  if (value.is_string()) return text(value).empty();
  if (value.is_number()) return value == 0;
  if (value.is_boolean()) return !is_true(value);
  return !value.is_object() && value.empty();
}

// Of several originals that want one copy, the first that is not leaving has it.
bool yields_to_rival(Pass& pass, const WatchSpec& originals, const Tie& tie) {
  if (originals.index == nullptr) return false;
  const Collection& rivals = pass.inputs.read_indexed(originals, key_of(Side::worker, tie.copy).str());
  return std::ranges::any_of(rivals.objects, [&](const Json& rival) {
    return is_standing(rival) && (tie.leaving() || name_of(rival) < name_of(tie.original));
  });
}

// Finds the tie's copy on the worker. False if the original cannot be rendered.
bool find_copy(Pass& pass, const WatchSpec& copies, Tie& tie) {
  const Key key = key_of(Side::worker, tie.copy);
  const Collection* existing = pass.read(copies, {Selection::By::name, cache_key(key.ns, key.name)});
  SourceResult& result = pass.result(tie);
  if (!defect_of(tie.original).empty()) {
    result.fail(defect_of(tie.original));
  } else if (!existing) {
    result.fail("the worker's " + copies.kind + " objects cannot be read");
  } else if (is_dns_subdomain(key.name) && is_dns_label(key.ns)) {
    tie.live = find(*existing, key.name);
    tie.owned = tie.live && pass.inputs.owns(*tie.live);
  } else if (tie.leaving()) {
    tie.copy = nullptr;
  } else {
    result.fail("\"" + key.ns + "/" + key.name + "\" is not a valid name for a " + key.kind);
  }
  return result.state != SourceResult::State::failed;
}

void remove_finalizer(Pass& pass, const Tie& tie, const char* finalizer) {
  Json released = tie.original;
  Json& finalizers = released["metadata"]["finalizers"];
  std::erase_if(finalizers.get_ref<Json::array_t&>(), [&](const Json& name) { return text(name) == finalizer; });
  if (auto entry = edit(Side::hub, tie.original, released, tie.source)) pass.out.add(std::move(*entry));
}

std::vector<Permission> permissions_for(const std::string& hub_ns) {
  const std::vector<std::string> patch{"patch"};
  const std::vector<std::string> read_and_patch{"get", "list", "watch", "patch"};
  return {
      {Side::hub, controller_api, "Cluster", hub_ns, patch, "status"},
      {Side::hub, controller_api, "VpnKeyRotation", hub_ns, read_verbs},
      {Side::hub, controller_api, "ServiceExportConfig", hub_ns, owner_verbs},
      {Side::hub, worker_api, "WorkerSliceConfig", hub_ns, read_and_patch},
      {Side::hub, worker_api, "WorkerSliceConfig", hub_ns, patch, "status"},
      {Side::hub, worker_api, "WorkerSliceGateway", hub_ns, read_and_patch},
      {Side::hub, worker_api, "WorkerServiceImport", hub_ns, read_and_patch},
      {Side::hub, "v1", "Secret", hub_ns, read_verbs},

      {Side::worker, networking_api, "Slice", system_ns, owner_verbs},
      {Side::worker, networking_api, "Slice", system_ns, patch, "status"},
      // Some clusters ask for this before they accept an owner reference with blockOwnerDeletion.
      {Side::worker, networking_api, "Slice", system_ns, {"update"}, "finalizers"},
      {Side::worker, networking_api, "SliceGateway", system_ns, owner_verbs},
      {Side::worker, networking_api, "SliceGateway", system_ns, patch, "status"},
      {Side::worker, networking_api, "ServiceImport", "", owner_verbs},
      {Side::worker, networking_api, "ServiceImport", "", patch, "status"},
      {Side::worker, networking_api, "ServiceExport", "", read_verbs},
      {Side::worker, "v1", "Secret", system_ns, owner_verbs},
      {Side::worker, "v1", "ConfigMap", system_ns, read_verbs, "", "nsm-config"},
      {Side::worker, "apps/v1", "DaemonSet", system_ns, read_verbs},
      {Side::worker, "v1", "Namespace", "", {"get", "list", "watch", "create"}},
      {Side::worker, "v1", "Node", "", read_verbs},
      // Cluster-wide, because no Role can be made in the namespace of a component that is not installed.
      {Side::worker, "v1", "Pod", "", read_verbs},
  };
}

}  // namespace

const Collection* Pass::read(const WatchSpec& source, const Selection& selection) {
  const Collection& collection = inputs.select(source, selection);
  if (collection.ready()) return &collection;
  if (collection.state == Collection::State::loading) return nullptr;
  const std::string not_served =
      fmt::format("the {} does not serve {} {}; install its CRD", source.side == Side::hub ? "hub" : "worker",
                  source.api_version, source.kind);
  out.sources[source.kind + "/" + (source.name.empty() ? "*" : source.name)].fail(
      collection.state == Collection::State::failed ? collection.error : not_served);
  return nullptr;
}

const Json* Pass::read_one(const WatchSpec& source, const std::string& ns, const std::string& name) {
  const Collection* found = read(source, {Selection::By::name, cache_key(ns, name)});
  return found ? find(*found, name) : nullptr;
}

void Pass::for_each(const WatchSpec& sources, std::function<void(Pass&, const Json&)> render) {
  read(sources, {Selection::By::nothing});
  inputs.for_each(sources, [of_rule = rule, ns = hub_ns, name = cluster, render = std::move(render)](
                               Inputs& own, const Json& source) {
    Pass pass{own, of_rule, ns, name};
    render(pass, source);
    return std::move(pass.out);
  });
}

SourceResult& Pass::result(const Tie& tie) { return out.sources[tie.source]; }

void Pass::edit_status(Side side, const Json& live, Json status, const std::string& source) {
  if (status.empty() && is_blank(at(live, "status"))) return;
  Json wanted = live;
  wanted["status"] = std::move(status);
  if (auto entry = edit(side, live, wanted, source, "status")) out.add(std::move(*entry));
}

void Pass::edit_copy(const Tie& tie, const char* section, Json content, const Json& intent) {
  Json wanted = *tie.live;
  const Json status = with(at(wanted, "status"), {{section, std::move(content)}});
  if (!status.empty() || !is_blank(at(wanted, "status"))) wanted["status"] = status;
  const auto needed = edit(Side::worker, *tie.live, wanted, tie.source, status_facet);
  Desired entry =
      needed.value_or(Desired{.key = key_of(Side::worker, wanted), .mode = Mode::edited, .source = tie.source});
  entry.key.facet = status_facet;
  entry.intent = Digest::of(uid_of(wanted) + dump(intent));  // a copy that is made again has no status to lose
  entry.with_companions = true;
  (needed ? result(tie).objects : result(tie).edited).push_back(std::move(entry));
}

WatchSpec originals(const Pass& pass, const char* kind, const Index* by_copy) {
  return {.api_version = worker_api,
          .kind = kind,
          .ns = pass.hub_ns,
          .label_selector = "worker-cluster=" + pass.cluster,
          .index = by_copy};
}

void for_each_tie(Pass& pass, const WatchSpec& originals, const WatchSpec& copies,
                  std::function<Json(const Json&)> copy_of, void (*render)(Pass&, const Tie&)) {
  pass.read(copies, {Selection::By::nothing});
  pass.for_each(originals, [originals, copies, copy_of = std::move(copy_of), render](Pass& own, const Json& original) {
    Tie tie{.original = original, .source = originals.kind + "/" + name_of(original), .copy = copy_of(original)};
    if (tie.copy.is_null()) return;
    own.result(tie).version = version_of(original);
    own.result(tie).uid = uid_of(original);
    own.result(tie).edition = {original, dump(at(original, "spec")) + dump(portable_metadata(original))};
    if (!find_copy(own, copies, tie)) return;
    tie.yields = yields_to_rival(own, originals, tie);
    render(own, tie);
  });
}

Desired& want(Pass& pass, const Tie& tie, const Json& object, Mode mode) {
  Desired& entry = pass.out.add(own(Side::worker, object, tie.source));
  entry.adopt = true;
  entry.with_companions = true;
  const auto read = read_annotations(tie.original, entry);
  if (!read) pass.result(tie).error = read.error().message;
  entry.mode = tie.frozen() ? Mode::frozen : read ? mode : Mode::paused;
  return entry;
}

void clean_up(Pass& pass, const Tie& tie, const char* finalizer, std::vector<const Json*> belongings) {
  const bool owed = std::ranges::any_of(elements(at(tie.original, "metadata", "finalizers")),
                                        [&](const Json& name) { return text(name) == finalizer; });
  SourceResult& result = pass.result(tie);
  result.state = owed ? SourceResult::State::finalizing : SourceResult::State::terminating;
  if (!owed) return;
  if (!tie.yields && !tie.copy.is_null()) {
    if (tie.live) {
      belongings.push_back(tie.live);
    } else {
      result.named.insert(key_of(Side::worker, tie.copy));  // it may have been written a moment ago
    }
  }

  // An object whose deletion has begun is the data plane's to finish; the stock worker does not wait for it either.
  bool done = true;
  for (const Json* object : belongings) {
    if (at(*object, "metadata", "annotations").contains(marks::keep)) continue;
    done = done && is_terminating(*object);
    if (pass.inputs.owns(*object)) {
      result.named.insert(key_of(Side::worker, *object));
    } else if (!is_terminating(*object)) {
      want(pass, tie, unchanged(*object));  // the engine deletes only what it owns
    }
  }
  if (done) remove_finalizer(pass, tie, finalizer);
}

Json unchanged(const Json& live) {
  Json body = portable(live);
  body["metadata"] = with(body["metadata"], {{"uid", at(live, "metadata", "uid")},
                                             {"ownerReferences", at(live, "metadata", "ownerReferences")}});
  return body;
}

Json object_named(const char* api_version, const char* kind, const std::string& ns, const std::string& name) {
  return {{"apiVersion", api_version}, {"kind", kind}, {"metadata", nonzero({{"namespace", ns}, {"name", name}})}};
}

Json with(Json object, const Json& fields) {
  if (!object.is_object()) object = Json::object();
  for (const auto& [key, value] : members(fields)) {
    if (is_zero(value)) {
      object.erase(key);
    } else {
      object[key] = value;
    }
  }
  return object;
}

WatchSpec slice_outlines() {
  return {.side = Side::worker,
          .api_version = networking_api,
          .kind = "Slice",
          .ns = system_ns,
          .fields = {"/metadata/uid", "/metadata/deletionTimestamp", "/status/applicationNamespaces"}};
}

WatchSpec worker_namespaces() {
  return {Side::worker, "v1", "Namespace", "", "", "", {"/metadata/labels/kubeslice.io~1slice"}};
}

const Json* live_slice(Pass& pass, const std::string& name) {
  const Json* slice = pass.read_one(slice_outlines(), system_ns, name);
  return slice && !is_terminating(*slice) ? slice : nullptr;
}

}  // namespace hubtether::rules::kubeslice_rule

namespace hubtether::rules {

Rule kubeslice(std::string name, const std::string& hub_ns, const KubeSliceOptions& options) {
  using namespace kubeslice_rule;
  const auto render = [name, hub_ns](Inputs& inputs) {
    Pass pass{inputs, name, hub_ns, name_of(inputs.record({}))};
    render_slices(pass);
    render_gateways(pass);
    render_imports(pass);
    render_exports(pass);
    return std::move(pass.out);
  };
  const auto report = [name, hub_ns, options](Inputs& inputs) {
    Pass pass{inputs, name, hub_ns, name_of(inputs.record({}))};
    render_cluster_status(pass, options.excluded_namespaces);
    return std::move(pass.out);
  };
  return {.name = std::move(name),
          .render = render,
          .report = report,
          .targets = {{Side::worker, networking_api, "Slice", system_ns},
                      {Side::worker, networking_api, "SliceGateway", system_ns},
                      {Side::worker, "v1", "Secret", system_ns},
                      {Side::worker, networking_api, "ServiceImport"},
                      {Side::hub, controller_api, "ServiceExportConfig", hub_ns}},
          .permissions = permissions_for(hub_ns)};
}

}  // namespace hubtether::rules
