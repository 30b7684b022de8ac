#include <fmt/core.h>

#include "hubtether/admin/inspect.h"
#include "hubtether/core/mailbox.h"
#include "hubtether/rbac/manifests.h"
#include "mapped_secrets.h"

namespace hubtether::admin {
namespace {

// The same output goes to every hub, and maybe to `kubectl delete`, so a namespace must be missing on all of them.
// An error if that cannot be told.
Task<Result<bool>> is_missing_on_all(std::vector<Cluster*> clusters, std::string ns, Duration timeout) {
  Result<bool> missing = clusters.empty() ? Result<bool>(fail("no cluster was asked")) : true;
  for (Cluster* cluster : clusters) {
    Result<Json> found = fail(cluster->failure().value_or(Error{}));
    if (!cluster->failure())
      found = co_await cluster->client().call({.path = "/api/v1/namespaces/" + ns, .timeout = timeout}, {});
    if (found) co_return false;
    if (is_outage(found.error())) cluster->give_up(found.error());
    if (found.error().fault != Fault::not_found) missing = fail(found.error());
  }
  co_return missing;
}

Task<> drop_namespaces(Session& session, std::vector<Cluster*> clusters, std::vector<Json>& objects) {
  std::vector<Json> kept;
  std::vector<std::string> unseen;
  for (Json& object : objects) {
    Result<bool> is_wanted = true;
    if (text_at(object, "kind") == "Namespace")
      is_wanted = co_await is_missing_on_all(clusters, name_of(object), session.config.election.timeout);
    // No worker may see whether the mailbox is there, and its roles cannot be applied without it.
    if (!is_wanted && name_of(object) == mailbox::namespace_beside(session.config.record.ns)) is_wanted = true;
    if (!is_wanted) unseen.push_back(name_of(object));
    if (is_wanted.value_or(false)) kept.push_back(std::move(object));
  }
  objects = std::move(kept);
  if (!unseen.empty())
    session.tell(Notice::note, "these namespaces must exist, and --namespaces prints them too: " + join(unseen, ", "));
}

// After a rotation, the account is no longer the one that `enroll` named.
Serial generation_in_use(Session& session) {
  Serial generation = 0;
  for (Cluster& hub : session.hubs) {
    kube::Credentials& credentials = hub.client().credentials();
    credentials.refresh_files();
    generation = std::max(generation, rbac::generation_of_token(session.config, credentials.current().token));
  }
  return generation;
}

Task<config::Config> config_for_hub_role(Session& session, bool offline) {
  const std::string remedy =
      "name them in `syncSets.secrets`, or run this again once the agent's credential can read the sets";
  if (offline) {
    if (std::ranges::count(session.config.sync, config::SyncRule::Type::sync_sets, &config::SyncRule::type) > 0)
      session.warn("the Secrets that the sets map are not granted; " + remedy);
    co_return session.config;
  }
  MappedSecrets mapped = co_await with_mapped_secrets(session, session.config, session.config.election.timeout);
  for (const auto& [hub, why] : mapped.unread) {
    session.warn(fmt::format("the Secrets that the sets on {} map are not granted: {}; {}", session.hubs[hub].name(),
                             why.message, remedy));
  }
  co_return std::move(mapped.config);
}

}  // namespace

Task<std::vector<Json>> access_manifests(Session& session, AccessRequest request) {
  const auto& [side, user, offline, all_namespaces] = request;
  const bool for_hub = side == rules::Side::hub;
  config::Config config = session.config;
  if (for_hub) config = co_await config_for_hub_role(session, offline);
  std::vector<Cluster*> clusters;
  if (!offline && !for_hub && session.worker) clusters.push_back(&*session.worker);
  for (Cluster& hub : session.hubs) {
    if (!offline && for_hub) clusters.push_back(&hub);
  }

  // The worker's kubeconfig may have yet to be written, with a token of the account that this prints.
  const bool worker_renews = config.worker.renews() || (config.worker.renew && !config.worker.mistake.empty());
  const Serial generation = for_hub && user.empty() ? generation_in_use(session) : 0;
  std::optional<kube::ServiceAccount> renewing;
  if (for_hub ? config.renews_a_hub_token() : worker_renews)
    renewing = user.empty() ? rbac::account_for(config, side, generation) : kube::account_of_user(user);
  auto grants = rbac::grants_needed(config, side, {}, renewing);
  if (!clusters.empty()) grants = co_await clusters.front()->grants_needed(config, side, renewing);
  if (for_hub && rbac::opens_all_secrets(config, grants)) session.warn(rbac::open_secrets_warning(config));

  std::vector<Json> objects = rbac::access_manifests(config, side, grants, user, generation);
  if (!all_namespaces) co_await drop_namespaces(session, clusters, objects);
  co_return objects;
}

}  // namespace hubtether::admin
