#include "hubtether/admin/cluster.h"
#include "hubtether/kube/review.h"

namespace hubtether::admin {
namespace {

constexpr Duration longest_throttling = 2min;
constexpr Duration retry_window = 5s;  // an attempt that fails later than this has timed out, and so would the next
constexpr int max_attempts = 3;
constexpr const char* enrollment_manager = "hubtether-fleet";

}  // namespace

std::string display_name(const Json& object) {
  const std::string& ns = namespace_of(object);
  return text_at(object, "kind") + " " + (ns.empty() ? "" : ns + "/") + name_of(object);
}

bool is_outage(const Error& error) {
  return error.fault == Fault::network || error.fault == Fault::replaced || error.status >= 500;
}

Result<std::string> ca_of(const kube::Access& access) {
  kube::Material ca = access.login.ca;
  if (!access.kubeconfig.empty()) ca = kube::read_kubeconfig(access).value_or(kube::KubeContext{}).login.ca;
  return (ca.file.empty() ? ca.content : read_file(ca.file)).map(net::only_certificates);
}

Cluster::Cluster(std::string name, const kube::Access& access, net::Peer peer, Scope& parent)
    : name_(std::move(name)), client_(access, peer, parent) {}

Task<> Cluster::probe(std::string ns, Duration timeout) {
  if (failure_) co_return;
  const auto ready = co_await client_.credentials().refresh(kube::patient_timeout, {});
  if (!ready) co_return give_up(ready.error());
  kube::Remarks remarks;
  const kube::Call question{.path = kube::leases.path(ns) + "?limit=1", .timeout = timeout, .remarks = &remarks};
  const auto answer = co_await client_.call(question, {});
  if (!answer && answer.error().status != 429) give_up(answer.error());
  if (remarks.date) clock_ahead_ = *remarks.date - runtime::wall_time();
}

// The client itself waits for as long as a 429 asks.
template <typename T>
Task<Result<T>> Cluster::persist(std::function<Task<Result<T>>()> attempt) {
  const MonoTime deadline = runtime::now() + longest_throttling;
  for (int failures = 0; !failure_;) {
    const MonoTime began = runtime::now();
    Result<T> result = co_await attempt();
    const bool throttled = !result && result.error().status == 429;
    if (result || (!throttled && !is_outage(result.error()))) co_return result;
    if (throttled ? runtime::now() < deadline : ++failures < max_attempts && runtime::now() - began < retry_window) {
      co_await runtime::sleep(backoff(failures, 100ms, 1s), {});
    } else if (result.error().status == 500) {
      co_return result;  // which may be about this one object, as when a webhook fails
    } else {
      failure_ = result.error();
    }
  }
  co_return fail(*failure_);
}

Task<Result<Json>> Cluster::call(kube::Call call) {
  call.timeout = kube::patient_timeout;
  co_return co_await persist<Json>([&] { return client_.call(call, {}); });
}

Task<Result<kube::Resource>> Cluster::discover(std::string api_version, std::string kind) {
  co_return co_await persist<kube::Resource>([&] { return client_.discover(api_version, kind, {}); });
}

Task<Result<rbac::Discovery>> Cluster::discover_all(const config::Config& config, rules::Side side) {
  rbac::Discovery discovery;
  for (const rbac::Kind& kind : rbac::kinds_needed(config, side)) {
    const auto known = co_await discover(kind.first, kind.second);
    if (!known && known.error().fault != Fault::not_served) co_return fail(known.error());
    discovery.emplace(kind, known);
  }
  co_return discovery;
}

Task<std::vector<rbac::Grant>> Cluster::grants_needed(const config::Config& config, rules::Side side,
                                                      std::optional<kube::ServiceAccount> renewing) {
  const kube::Lookup lookup{config.election.timeout};
  rbac::Discovery discovery;
  for (const rbac::Kind& kind : rbac::kinds_needed(config, side)) {
    const auto known = co_await client_.discover(kind.first, kind.second, {}, lookup);
    if (!known && known.error().status == 0 && known.error().fault != Fault::not_served) break;
    discovery.emplace(kind, known);
  }
  co_return rbac::grants_needed(config, side, discovery, renewing);
}

Task<Result<bool>> Cluster::allows(rbac::Grant what, std::string verb, Duration timeout, std::string user) {
  kube::ResourceAttributes asked{what.ns, std::move(verb), what.group, what.resource, what.subresource, what.name};
  co_return co_await kube::is_allowed(client_, std::move(asked), timeout, {}, std::move(user));
}

Task<Result<>> Cluster::list(kube::Query query, kube::ObjectSink sink, bool metadata_only) {
  const auto resource = co_await discover(query.api_version, query.kind);
  if (!resource) co_return fail(resource.error());
  const kube::ListOptions options{.page_timeout = 30s, .metadata_only = metadata_only};
  const auto listed =
      co_await persist<std::string>([&] { return kube::list(client_, *resource, query, sink, {}, options); });
  co_return listed ? Result<>() : fail("cannot list " + resource->plural, listed.error());
}

Task<Result<>> Cluster::apply(Json object) {
  const auto resource = co_await discover(text_at(object, "apiVersion"), text_at(object, "kind"));
  if (!resource) co_return fail(resource.error());
  kube::Call request = kube::apply_call(*resource, namespace_of(object), object, enrollment_manager);
  request.accept = kube::only_metadata;
  const auto applied = co_await call(std::move(request));
  co_return applied ? Result<>() : fail("cannot apply " + display_name(object), applied.error());
}

Task<Result<Json>> Cluster::find(Json object) {
  const auto resource = co_await discover(text_at(object, "apiVersion"), text_at(object, "kind"));
  if (!resource) co_return fail(resource.error());
  const auto stored = co_await call({.path = resource->path(namespace_of(object), name_of(object))});
  if (stored || stored.error().fault == Fault::not_found) co_return stored.value_or(Json());
  co_return fail("cannot read " + display_name(object), stored.error());
}

Task<Result<>> Cluster::merge(Json object, Json patch) {
  const auto resource = co_await discover(text_at(object, "apiVersion"), text_at(object, "kind"));
  if (!resource) co_return fail(resource.error());
  const auto merged = co_await call({.method = "PATCH",
                                     .path = resource->path(namespace_of(object), name_of(object)),
                                     .body = dump(patch),
                                     .content_type = kube::merge_patch});
  co_return merged ? Result<>() : fail("cannot change " + display_name(object), merged.error());
}

Task<Result<Json>> Cluster::get_or_create(Json object) {
  const auto resource = co_await discover(text_at(object, "apiVersion"), text_at(object, "kind"));
  if (!resource) co_return fail(resource.error());
  const kube::Call get{.path = resource->path(namespace_of(object), name_of(object))};
  auto stored = co_await call(get);
  if (!stored && stored.error().fault == Fault::not_found) {
    const kube::Call create{.method = "POST",
                            .path = resource->path(namespace_of(object)) + "?fieldManager=" + enrollment_manager,
                            .body = dump(object)};
    stored = co_await call(create);
    if (!stored && stored.error().status == 409) stored = co_await call(get);
  }
  if (stored && is_terminating(*stored)) stored = fail("it is being deleted; wait until it has gone");
  co_return stored ? stored : fail("cannot create " + display_name(object), stored.error());
}

Task<Result<std::size_t>> Cluster::remove(Json object) {
  const auto resource = co_await discover(text_at(object, "apiVersion"), text_at(object, "kind"));
  if (!resource) co_return fail(resource.error());
  const auto removed =
      co_await call({.method = "DELETE", .path = resource->path(namespace_of(object), name_of(object))});
  if (removed || removed.error().fault == Fault::not_found) co_return removed ? 1 : 0;
  co_return fail("cannot delete " + display_name(object), removed.error());
}

}  // namespace hubtether::admin
