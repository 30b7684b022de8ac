#include "claims.h"

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"

namespace hubtether::admin {
namespace {

constexpr std::size_t concurrent_writes = 8;
constexpr std::size_t max_claimed_ca = std::size_t{16} << 10;  // no worker trusts it, and an annotation is small

Task<Result<Json>> patch_claim(Cluster& hub, const std::string& path, const Json& body) {
  return hub.call({.method = "PATCH",
                   .path = path + "?fieldManager=hubtether-promote",
                   .body = dump(body),
                   .content_type = kube::merge_patch});
}

// In the status where the kind has the field, and else in the annotation.
Task<Result<>> store_claim(Cluster& hub, const config::Record& type, const ClaimWrite& write, const std::string& ca) {
  const election::Record& read = write.read;
  if (read.complete()) co_return fail("it has been relocated away from this hub");
  if ((read.field_claim ? read.field_claim : read.annotation_claim) == write.claim) co_return Result<>();
  const auto resource = co_await hub.discover(type.api_version, type.kind);
  if (!resource) co_return fail(resource.error());
  Json value = election::to_json(write.claim);
  value["caBundle"] = ca.size() <= max_claimed_ca ? base64_encode(ca) : "";
  const std::string path = resource->path(write.ns, write.name), group = group_of(type.api_version);
  const bool has_field = read.field_claim || group == group_of(config::Record{}.api_version);
  if (has_field || (group.find('.') != std::string::npos && type.kind != "ClusterDeployment")) {
    const Json status = {{"status", {{"activeController", value}}}};
    auto patched = co_await patch_claim(hub, path + "/status", status);
    if (!patched && patched.error().status == 404) patched = co_await patch_claim(hub, path, status);
    if (!patched && has_field) co_return fail(patched.error());
    if (patched && election::read_record(*patched).field_claim) co_return Result<>();
  }
  const Json annotation = {{"metadata", {{"annotations", {{marks::claim, dump(value)}}}}}};
  co_return (co_await patch_claim(hub, path, annotation)).map([](const Json&) {});
}

Task<> write_claim(Cluster& hub, const config::Record& type, ClaimWrite& write, const std::string& ca,
                   const std::function<void(const ClaimWrite&)>& finished) {
  write.outcome = co_await store_claim(hub, type, write, ca);
  if (finished) finished(write);
}

}  // namespace

Task<> write_claims(Session& session, std::size_t hub, std::size_t named, std::vector<ClaimWrite>& writes,
                    std::function<void(const ClaimWrite&)> finished) {
  const std::string ca = session.ca_for_workers(named).value_or("");
  co_await in_parallel(writes.size(), concurrent_writes, [&](std::size_t each) {
    return write_claim(session.hubs[hub], session.config.record, writes[each], ca, finished);
  });
}

}  // namespace hubtether::admin
