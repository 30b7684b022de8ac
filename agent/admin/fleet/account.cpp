#include "account.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/fleet/enrollment.h"

namespace hubtether::admin {
namespace {

bool is_same_object(const Json& one, const Json& other) {
  return text_at(one, "kind") == text_at(other, "kind") && namespace_of(one) == namespace_of(other) &&
         name_of(one) == name_of(other);
}

}  // namespace

Account::Account(Cluster& cluster, const config::Config& config, rules::Side side, std::string enrollment)
    : cluster_(cluster),
      config_(config),
      side_(side),
      enrollment_(std::move(enrollment)),
      account_(rbac::account_for(config, side)) {}

Task<Result<Json>> Account::get() {
  return cluster_.find(rbac::manifest("v1", "ServiceAccount", account_.ns, account_.name));
}

Task<Result<>> Account::check_unclaimed() {
  const auto present = co_await get();
  if (!present) co_return fail(present.error());
  const std::string& owner = text_at(*present, "metadata", "labels", marks::enrolled_label);
  if (owner.empty() || owner == enrollment_) co_return Result<>();
  co_return fail("its account " + account_.ns + "/" + account_.name + " is already enrolled, as " + owner);
}

Task<Result<>> Account::create(std::vector<rbac::Grant> grants, std::optional<std::string> issued_to) {
  const std::vector<Json> wanted = fleet::enrolled_manifests(config_, side_, grants, enrollment_);
  for (Json object : wanted) {
    Result<> made;
    if (text_at(object, "kind") == "Namespace") {
      made = (co_await cluster_.get_or_create(object)).map([](const Json&) {});
    } else {
      if (issued_to && text_at(object, "kind") == "ServiceAccount")
        object["metadata"]["annotations"][marks::issued_to] = *issued_to;
      made = co_await cluster_.apply(object);
    }
    if (!made) co_return fail(made.error());
  }
  // On the worker, the agent needs a removed rule's roles to list and prune what that rule left.
  if (side_ == rules::Side::worker) co_return Result<>();
  co_return (co_await remove_all_but(wanted)).map([](std::size_t) {});
}

Task<Result<std::string>> Account::issue_token(Duration lifetime) {
  const kube::Call request{.method = "POST",
                           .path = kube::service_accounts.path(account_.ns, account_.name, "token"),
                           .body = dump(kube::token_request(lifetime))};
  const auto issued = co_await cluster_.call(request);
  if (!issued) co_return fail("cannot get a token for " + account_.user(), issued.error());
  if (text_at(*issued, "status", "token").empty()) co_return fail("the answer to a TokenRequest holds no token");
  co_return text_at(*issued, "status", "token");
}

// Bindings first: they stop counting at once.
Task<Result<std::vector<Json>>> Account::objects() {
  std::vector<Json> found;
  const kube::ObjectSink take = [&found](Json object) {
    if (std::ranges::none_of(found, [&](const Json& each) { return is_same_object(each, object); }))
      found.push_back(std::move(object));
    return Result<>();
  };
  for (const std::string_view kind : {"RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole", "ServiceAccount"}) {
    const kube::Query labelled{kind == "ServiceAccount" ? "v1" : rbac::rbac_version, std::string(kind), "",
                               std::string(marks::enrolled_label) + "=" + enrollment_};
    if (const auto listed = co_await cluster_.list(labelled, take); !listed) co_return fail(listed.error());
  }
  co_return found;
}

Task<Result<std::size_t>> Account::remove_all_but(std::vector<Json> kept) {
  const auto found = co_await objects();
  if (!found) co_return fail(found.error());
  std::size_t count = 0;
  for (const Json& object : *found) {
    if (std::ranges::any_of(kept, [&](const Json& each) { return is_same_object(each, object); })) continue;
    const auto removed = co_await cluster_.remove(object);
    if (!removed) co_return fail(removed.error());
    count += *removed;
  }
  co_return count;
}

// A running agent must not see what is deleted next, nor write its report again.
Task<> Account::wait_until_refused() {
  const auto resource = co_await cluster_.discover(config_.record.api_version, config_.record.kind);
  if (!resource) co_return;
  const rbac::Grant record{resource->namespaced ? config_.record.ns : "", group_of(resource->api_version),
                           resource->plural, "", config_.record.name};
  for (const MonoTime end = runtime::now() + token_cache; runtime::now() < end; co_await runtime::sleep(100ms, {})) {
    if (!(co_await cluster_.allows(record, "get", kube::patient_timeout, account_.user())).value_or(true)) break;
  }
}

Task<Result<std::size_t>> Account::revoke() {
  const auto removed = co_await remove_all_but({});
  if (removed && *removed > 0 && side_ == rules::Side::hub) co_await wait_until_refused();
  co_return removed;
}

}  // namespace hubtether::admin
