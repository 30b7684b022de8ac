// `fleet enroll --rights-only`. It hands out no credential, so it need not know which cluster has the name.
#include "../mapped_secrets.h"
#include "account.h"
#include "hubtether/admin/fleet.h"
#include "hubtether/fleet/enrollment.h"
#include "hubtether/fleet/updates.h"
#include "inbox.h"

namespace hubtether::admin {
namespace {

Task<Result<>> renew_on(FleetSession& session, std::size_t hub, const config::Config& needs) {
  Cluster& cluster = session.hubs[hub];
  Account account(cluster, needs, rules::Side::hub, session.file.enrollment_of(needs.record.name));
  const auto present = co_await account.get();
  if (!present) co_return fail(present.error());
  if (present->is_null()) co_return fail("it has no account there; enroll it with --out");
  const auto discovery = co_await cluster.discover_all(needs, rules::Side::hub);
  if (!discovery) co_return fail(discovery.error());
  const fleet::AccountSpec spec = fleet::kept_spec({{hub, *present}}, hub);
  const auto grants =
      grants_for(session.file, needs, rules::Side::hub, *discovery, needs.hubs[hub].renew, spec.generation);
  const bool is_behind = awaits_update(session.roster.member(needs.record.name), session.file);
  const auto old = is_behind ? Account::OldRights::kept : Account::OldRights::removed;
  co_return (co_await account.create(grants, spec, old)).map([](const kube::ServiceAccount&) {});
}

Task<> renew(FleetSession& session, std::string worker, std::vector<std::string>& renewed, Complaints& errors) {
  const auto config = session.file.config_for(worker);
  if (!config) co_return errors.add(worker, config.error().message);
  const std::vector<std::size_t> hubs = session.hubs_ending_with(0);
  const MappedSecrets mapped = co_await with_mapped_secrets(session, *config, kube::patient_timeout);
  bool is_whole = true;
  for (const std::size_t hub : hubs) {
    Result<> granted = mapped.unread.contains(hub) ? fail(mapped.unread.at(hub)) : Result<>();
    if (granted) granted = co_await renew_on(session, hub, mapped.config);
    if (!granted) errors.add(worker, session.hubs[hub].name() + ": " + granted.error().message);
    is_whole &= granted.has_value();
  }
  if (is_whole) renewed.push_back(std::move(worker));
}

}  // namespace

Task<std::vector<std::string>> renew_rights(FleetSession& session, WorkerChoice choice) {
  std::vector<std::string> renewed;
  const auto workers = co_await session.choose_workers(std::move(choice), FleetSession::Reading::reports_and_records);
  if (!workers) co_return renewed;
  Complaints errors;
  co_await in_parallel(workers->size(), workers_at_once,
                       [&](std::size_t each) { return renew(session, (*workers)[each], renewed, errors); });
  errors.tell_as_errors(session);
  std::ranges::sort(renewed);
  co_return renewed;
}

}  // namespace hubtether::admin
