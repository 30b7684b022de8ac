#include "hubtether/admin/promote.h"

#include "claims.h"
#include "hubtether/hub/record.h"
#include "hubtether/state/store.h"

namespace hubtether::admin {
namespace {

// Each as a write that lacks its claim.
Task<Result<std::vector<ClaimWrite>>> records_on(kube::Client& client, const config::Config& config, bool all,
                                                 Duration page_timeout) {
  std::vector<ClaimWrite> records;
  const auto keep = [&](const Json& record) {
    if (!is_terminating(record)) records.push_back({config.record.ns, name_of(record), election::read_record(record)});
    return Result<>();
  };
  if (all) {
    const kube::Lookup lookup{config.election.timeout};
    const auto resource = co_await client.discover(config.record.api_version, config.record.kind, {}, lookup);
    if (!resource) co_return fail(resource.error());
    const kube::ListOptions options{.page_timeout = page_timeout};
    const auto listed = co_await kube::list(client, *resource, {.ns = config.record.ns}, keep, {}, options);
    if (!listed) co_return fail(listed.error());
  } else {
    const auto reading = co_await hub::read_record(client, config.record.query(), config.election.timeout, {});
    if (reading.object.is_null()) co_return fail(reading.error.value_or(Error{reading.observation.detail}));
    keep(reading.object);
  }
  co_return records;
}

std::optional<WallTime> newest_claim(const std::vector<ClaimWrite>& records) {
  std::optional<WallTime> newest;
  for (const ClaimWrite& record : records) {
    for (const auto& claim : {record.read.field_claim, record.read.annotation_claim})
      newest = std::max(newest, claim.value_or(election::Claim()).updated);
  }
  return newest;
}

// The hub that is down is the one whose claim matters most, and the worker remembers it.
Task<std::optional<WallTime>> newest_claim_elsewhere(Session& session, std::size_t target, bool all) {
  const config::Config& config = session.config;
  std::optional<WallTime> newest;
  for (Cluster& hub : session.hubs) {
    if (&hub == &session.hubs[target]) continue;
    auto records = co_await records_on(hub.client(), config, all, config.election.timeout);
    if (!records && all && records.error().status == 403)
      records = co_await records_on(hub.client(), config, false, {});
    if (!records) session.warn("cannot read the claim on " + hub.name() + ": " + records.error().message);
    if (records) newest = std::max(newest, newest_claim(*records));
  }
  if (!session.worker) co_return newest;
  const auto state = co_await state::StateStore(session.worker->client(), config.worker.ns).load({});
  co_return state ? std::max(newest, state->memory.newest_claim()) : newest;
}

}  // namespace

Task<Result<Promoted>> promote(Session& session, std::size_t hub, bool all) {
  const config::Config& config = session.config;
  auto writes = co_await records_on(session.hubs[hub].client(), config, all, 60s);
  if (!writes) co_return fail(config.hubs[hub].name, writes.error());
  if (writes->empty()) co_return fail(config.hubs[hub].name + " has no " + config.record.kind);
  const auto elsewhere = co_await newest_claim_elsewhere(session, hub, all);

  Promoted promoted{election::date_after(std::max(newest_claim(*writes), elsewhere), runtime::wall_time())};
  for (ClaimWrite& write : *writes)
    write.claim = election::claim_of(config.election_settings().hubs[hub], promoted.date);
  co_await write_claims(session, hub, hub, *writes);
  for (const ClaimWrite& write : *writes) {
    if (write.outcome) {
      promoted.records.push_back(write.name);
    } else {
      const Error& why = write.outcome.error();
      session.error(write.name + ": " + why.message +
                    (why.status == 403 ? "; give an administrator's --kubeconfig" : ""));
    }
  }
  co_return promoted;
}

}  // namespace hubtether::admin
