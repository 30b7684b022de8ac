#include "source_writer.h"

#include "hubtether/rbac/manifests.h"

namespace hubtether::admin {
namespace {

Task<Result<Json>> send_source(Cluster& hub, const kube::Resource& resource, const SourceWrite& write,
                               const std::string& method, kube::Remarks* remarks = nullptr) {
  const rules::SourceRef& source = write.source;
  Json body = method == "DELETE" ? Json{{"preconditions", {{"resourceVersion", write.version}}}} : write.manifest;
  if (method == "PUT") {
    body["metadata"].update(write.anchors);
    body["metadata"]["resourceVersion"] = write.version;
  }
  const std::string path = resource.path(source.ns, method == "POST" ? "" : source.name);
  kube::Call call{.method = method,
                  .path = method == "DELETE" ? path : path + "?fieldManager=" + source_manager,
                  .body = dump(body),
                  .secret = source.is_secret(),
                  .permitted = write.permitted,
                  .remarks = remarks};
  return hub.call(std::move(call));
}

// Only these are nothing but their content, so that deleting one for a moment costs nothing else.
bool must_be_made_anew(const rules::SourceRef& source, const Json& refusal) {
  return source.api_version == "v1" && (source.kind == "ConfigMap" || source.kind == "Secret") &&
         integer(at(refusal, "code")) == 422 && text_at(refusal, "message").find("immutable") != std::string::npos;
}

}  // namespace

Task<Result<Json>> read_source(Cluster& hub, rules::SourceRef source) {
  const auto resource = co_await hub.discover(source.api_version, source.kind);
  if (!resource) co_return fail(resource.error());
  if (resource->namespaced == source.ns.empty()) co_return fail("it has the wrong scope for its kind");
  const auto stored = co_await hub.call({.path = resource->path(source.ns, source.name)});
  co_return stored || stored.error().fault != Fault::not_found ? stored : Json();
}

Task<Result<Json>> write_source(Cluster& hub, SourceWrite write) {
  const auto resource = co_await hub.discover(write.source.api_version, write.source.kind);
  if (!resource) co_return fail(resource.error());
  kube::Remarks remarks;
  if (!write.version.empty() && !write.manifest.is_null()) {
    auto replaced = co_await send_source(hub, *resource, write, "PUT", &remarks);
    if (replaced || !must_be_made_anew(write.source, remarks.status)) co_return replaced;
  }
  if (!write.version.empty()) {
    const auto deleted = co_await send_source(hub, *resource, write, "DELETE");
    if (!deleted && deleted.error().fault != Fault::not_found) co_return deleted;
    write.permitted = nullptr;  // the standby's copy is no longer the one that was judged, by this very write
  }
  if (write.manifest.is_null()) co_return Json();
  auto created = co_await send_source(hub, *resource, write, "POST");
  if (created || created.error().fault != Fault::not_found) co_return created;
  created = co_await hub.get_or_create(rbac::manifest("v1", "Namespace", "", write.source.ns));
  if (created) created = co_await send_source(hub, *resource, write, "POST");
  co_return created;
}

}  // namespace hubtether::admin
