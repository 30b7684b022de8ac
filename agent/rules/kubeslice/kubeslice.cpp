// The kubeslice rule: its permissions, and the code that slices, gateways and service imports share.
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

// If several hub objects map to one worker object, the first by name that is not being deleted wins.
bool yields_to_rival(RenderContext& context, const WatchSpec& originals, const Binding& binding) {
  if (originals.index == nullptr) return false;
  const Collection& rivals = context.inputs.read_indexed(originals, key_of(Side::worker, binding.copy).str());
  return std::ranges::any_of(rivals.objects, [&](const Json& rival) {
    return is_standing(rival) && (binding.leaving() || name_of(rival) < name_of(binding.original));
  });
}

// Finds the binding's copy on the worker. False if the original cannot be rendered.
bool find_copy(RenderContext& context, const WatchSpec& copies, Binding& binding) {
  const Key key = key_of(Side::worker, binding.copy);
  const Collection* existing = context.read(copies, {Selection::By::name, cache_key(key.ns, key.name)});
  SourceResult& result = context.result(binding);
  if (!defect_of(binding.original).empty()) {
    result.fail(defect_of(binding.original));
  } else if (!existing) {
    result.fail("the worker's " + copies.kind + " objects cannot be read");
  } else if (is_dns_subdomain(key.name) && is_dns_label(key.ns)) {
    binding.live = find(*existing, key.name);
    binding.owned = binding.live && context.inputs.owns(*binding.live);
  } else if (binding.leaving()) {
    binding.copy = nullptr;
  } else {
    result.fail("\"" + key.ns + "/" + key.name + "\" is not a valid name for a " + key.kind);
  }
  return result.state != SourceResult::State::failed;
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

const Collection* RenderContext::read(const WatchSpec& source, const Selection& selection) {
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

const Json* RenderContext::read_one(const WatchSpec& source, const std::string& ns, const std::string& name) {
  const Collection* found = read(source, {Selection::By::name, cache_key(ns, name)});
  return found ? find(*found, name) : nullptr;
}

void RenderContext::for_each(const WatchSpec& sources, std::function<void(RenderContext&, const Json&)> render) {
  read(sources, {Selection::By::nothing});
  inputs.for_each(sources, [of_rule = rule, ns = hub_ns, name = cluster, render = std::move(render)](
                               Inputs& own, const Json& source) {
    RenderContext context{own, of_rule, ns, name};
    render(context, source);
    return std::move(context.out);
  });
}

SourceResult& RenderContext::result(const Binding& binding) { return out.sources[binding.source]; }

void RenderContext::edit_status(Side side, const Json& live, Json status, const std::string& source) {
  if (status.empty() && is_blank(at(live, "status"))) return;
  Json wanted = live;
  wanted["status"] = std::move(status);
  if (auto entry = edit(side, live, wanted, source, "status")) out.add(std::move(*entry));
}

void RenderContext::edit_copy(const Binding& binding, const char* section, Json content, const Json& intent) {
  Json wanted = *binding.live;
  const Json status = with(at(wanted, "status"), {{section, std::move(content)}});
  if (!status.empty() || !is_blank(at(wanted, "status"))) wanted["status"] = status;
  const auto needed = edit(Side::worker, *binding.live, wanted, binding.source, status_subresource);
  Desired entry =
      needed.value_or(Desired{.key = key_of(Side::worker, wanted), .mode = Mode::edited, .source = binding.source});
  entry.key.subresource = status_subresource;
  entry.intent = Digest::of(uid_of(wanted) + dump(intent));  // a recreated copy has no status to protect
  (needed ? result(binding).objects : result(binding).edited).push_back(std::move(entry));
}

WatchSpec originals(const RenderContext& context, const char* kind, const Index* by_copy) {
  return {.api_version = worker_api,
          .kind = kind,
          .ns = context.hub_ns,
          .label_selector = "worker-cluster=" + context.cluster,
          .milestones = {"/spec"},
          .index = by_copy};
}

void for_each_binding(RenderContext& context, const WatchSpec& originals, const WatchSpec& copies,
                      std::function<Json(const Json&)> copy_of, void (*render)(RenderContext&, const Binding&)) {
  context.read(copies, {Selection::By::nothing});
  context.for_each(
      originals, [originals, copies, copy_of = std::move(copy_of), render](RenderContext& own, const Json& original) {
        Binding binding{
            .original = original, .source = originals.kind + "/" + name_of(original), .copy = copy_of(original)};
        if (binding.copy.is_null()) return;
        own.result(binding).version = version_of(original);
        own.result(binding).uid = uid_of(original);
        if (!find_copy(own, copies, binding)) return;
        binding.yields = yields_to_rival(own, originals, binding);
        render(own, binding);
      });
}

Desired& want(RenderContext& context, const Binding& binding, const Json& object, Mode mode) {
  Desired& entry = context.out.add(own(Side::worker, object, binding.source));
  entry.adopt = true;
  const auto read = read_annotations(binding.original, entry);
  if (!read) context.result(binding).error = read.error().message;
  entry.mode = binding.frozen() ? Mode::frozen : read ? mode : Mode::paused;
  return entry;
}

void clean_up(RenderContext& context, const Binding& binding, const char* finalizer,
              std::vector<const Json*> belongings) {
  const bool owed = std::ranges::count(elements(at(binding.original, "metadata", "finalizers")), Json(finalizer)) > 0;
  SourceResult& result = context.result(binding);
  result.state = owed ? SourceResult::State::finalizing : SourceResult::State::terminating;
  if (!owed) return;
  const bool has_copy = !binding.yields && !binding.copy.is_null();
  if (has_copy && binding.live) belongings.push_back(binding.live);
  // One that is not there may have been written a moment ago.
  if (has_copy && !binding.live) result.named.insert(key_of(Side::worker, binding.copy));

  // The data plane finishes deleting a terminating object. Like the stock worker, do not wait for it.
  bool done = true;
  for (const Json* object : belongings) {
    if (at(*object, "metadata", "annotations").contains(marks::keep)) continue;
    done = done && is_terminating(*object);
    if (context.inputs.owns(*object)) {
      result.named.insert(key_of(Side::worker, *object));
    } else if (!is_terminating(*object)) {
      want(context, binding, unchanged(*object));  // the engine deletes only what it owns
    }
  }
  if (!done) return;
  Json released = binding.original;
  std::erase(released["metadata"]["finalizers"].get_ref<Json::array_t&>(), Json(finalizer));
  if (auto entry = edit(Side::hub, binding.original, released, binding.source)) context.out.add(std::move(*entry));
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

const Json* live_slice(RenderContext& context, const std::string& name) {
  const Json* slice = context.read_one(slice_outlines(), system_ns, name);
  return slice && !is_terminating(*slice) ? slice : nullptr;
}

}  // namespace hubtether::rules::kubeslice_rule

namespace hubtether::rules {

Rule kubeslice(std::string name, const std::string& hub_ns, const KubeSliceOptions& options) {
  using namespace kubeslice_rule;
  const auto render = [name, hub_ns](Inputs& inputs) {
    RenderContext context{inputs, name, hub_ns, name_of(inputs.record({}))};
    render_slices(context);
    render_gateways(context);
    render_imports(context);
    render_exports(context);
    return std::move(context.out);
  };
  const auto report = [name, hub_ns, options](Inputs& inputs) {
    RenderContext context{inputs, name, hub_ns, name_of(inputs.record({}))};
    render_cluster_status(context, options.excluded_namespaces);
    return std::move(context.out);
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
