#include "account.h"

#include <algorithm>

#include "hubtether/core/marks.h"
#include "hubtether/core/names.h"
#include "hubtether/fleet/enrollment.h"

namespace hubtether::admin {
namespace {

bool is_account(const Json& object) { return text_at(object, "kind") == "ServiceAccount"; }

// A running agent must not see what is deleted next, nor write its report again.
Task<> wait_until_refused(Cluster& hub, config::Record record, kube::ServiceAccount account) {
  const auto resource = co_await hub.discover(record.api_version, record.kind);
  if (!resource) co_return;
  const rbac::Grant reading{resource->namespaced ? record.ns : "", group_of(resource->api_version), resource->plural,
                            "", record.name};
  for (const MonoTime end = runtime::now() + token_cache; runtime::now() < end; co_await runtime::sleep(100ms, {})) {
    if (!(co_await hub.allows(reading, "get", kube::patient_timeout, account.user())).value_or(true)) break;
  }
}

}  // namespace

Account::Account(Cluster& cluster, const config::Config& config, rules::Side side, std::string enrollment)
    : cluster_(cluster), config_(config), side_(side), enrollment_(std::move(enrollment)) {}

Task<Result<Json>> Account::get() {
  const kube::ServiceAccount first = rbac::account_for(config_, side_);
  std::vector<Json> later;
  const kube::ObjectSink take = [&later](Json account) {
    later.push_back(std::move(account));
    return Result<>();
  };
  const kube::Query rotated{"v1", "ServiceAccount", first.ns,
                            std::string(marks::enrolled_label) + "=" + enrollment_ + "," + marks::generation_label};
  if (side_ == rules::Side::hub) {
    if (const auto listed = co_await cluster_.list(rotated, take); !listed) co_return fail(listed.error());
  }
  if (const Json* newest = newest_account(later)) co_return *newest;
  co_return co_await cluster_.find(rbac::manifest("v1", "ServiceAccount", first.ns, first.name));
}

Task<Result<>> Account::check_unclaimed() {
  const auto present = co_await get();
  if (!present) co_return fail(present.error());
  const std::string& owner = text_at(*present, "metadata", "labels", marks::enrolled_label);
  if (owner.empty() || owner == enrollment_) co_return Result<>();
  co_return fail("its account " + namespace_of(*present) + "/" + name_of(*present) + " is already enrolled, as " +
                 owner);
}

Task<Result<kube::ServiceAccount>> Account::create(std::vector<rbac::Grant> grants, fleet::AccountSpec spec,
                                                   OldRights old) {
  std::vector<Json> wanted = enrolled_manifests(config_, side_, grants, enrollment_, spec);
  fleet::RightsChange change;
  // On the worker, the agent needs a removed rule's roles to list and prune what that rule left.
  if (side_ == rules::Side::hub) {
    auto present = co_await objects();
    if (!present) co_return fail(present.error());
    std::erase_if(*present, [&](const Json& object) { return fleet::generation_of(object) != spec.generation; });
    change = fleet::plan_rights(*present, wanted, spec.generation);
  }
  const bool only_widens = old == OldRights::kept;
  if (const auto made = co_await apply_all(cluster_, only_widens ? change.widen : wanted); !made)
    co_return fail(made.error());
  if (only_widens) change.remove.clear();
  const auto removed = co_await take_away(cluster_, std::nullopt, std::move(change.remove));
  co_return removed.map([&](std::size_t) { return rbac::account_for(config_, side_, spec.generation); });
}

Task<Result<std::vector<Json>>> Account::objects() {
  std::vector<Json> found;
  const kube::ObjectSink take = [&found](Json object) {
    add_once(found, std::move(object));
    return Result<>();
  };
  const auto listed = co_await list_enrolled(cluster_, std::string(marks::enrolled_label) + "=" + enrollment_, take);
  co_return listed.map([&] { return std::move(found); });
}

Task<Result<std::size_t>> Account::revoke() {
  const auto found = co_await objects();
  if (!found) co_return fail(found.error());
  co_return co_await take_away(cluster_, side_ == rules::Side::hub ? std::optional(config_.record) : std::nullopt,
                               *found);
}

// Bindings first: they stop counting at once.
Task<Result<>> list_enrolled(Cluster& cluster, std::string selector, kube::ObjectSink sink) {
  for (const std::string_view kind : {"RoleBinding", "ClusterRoleBinding", "Role", "ClusterRole", "ServiceAccount"}) {
    const kube::Query labelled{kind == "ServiceAccount" ? "v1" : rbac::rbac_version, std::string(kind), "", selector};
    if (const auto listed = co_await cluster.list(labelled, sink); !listed) co_return listed;
  }
  co_return Result<>();
}

void add_once(std::vector<Json>& objects, Json object) {
  object["metadata"].erase("managedFields");
  if (std::ranges::none_of(objects, [&](const Json& each) { return fleet::is_same_object(each, object); }))
    objects.push_back(std::move(object));
}

const Json* newest_account(const std::vector<Json>& objects) {
  const Json* newest = nullptr;
  for (const Json& each : objects) {
    if (is_account(each) && (newest == nullptr || fleet::generation_of(each) > fleet::generation_of(*newest)))
      newest = &each;
  }
  return newest;
}

Task<Result<>> apply_all(Cluster& cluster, std::vector<Json> manifests) {
  for (const Json& object : manifests) {
    Result<> made;
    if (text_at(object, "kind") == "Namespace") {
      made = (co_await cluster.get_or_create(object)).map([](const Json&) {});
    } else {
      made = co_await cluster.apply(object);
    }
    if (!made) co_return made;
  }
  co_return Result<>();
}

Task<Result<std::string>> issue_token(Cluster& cluster, kube::ServiceAccount account, Duration lifetime) {
  const kube::Call request{.method = "POST",
                           .path = kube::service_accounts.path(account.ns, account.name, "token"),
                           .body = dump(kube::token_request(lifetime))};
  const auto issued = co_await cluster.call(request);
  if (!issued) co_return fail("cannot get a token for " + account.user(), issued.error());
  if (text_at(*issued, "status", "token").empty()) co_return fail("the answer to a TokenRequest holds no token");
  co_return text_at(*issued, "status", "token");
}

Task<Result<std::size_t>> take_away(Cluster& cluster, std::optional<config::Record> record, std::vector<Json> objects) {
  std::size_t count = 0;
  for (const Json& object : objects) {
    const auto removed = co_await cluster.remove(object);
    if (!removed) co_return fail(removed.error());
    count += *removed;
    const kube::ServiceAccount account{namespace_of(object), name_of(object)};
    if (record && *removed > 0 && is_account(object)) co_await wait_until_refused(cluster, *record, account);
  }
  co_return count;
}

}  // namespace hubtether::admin
