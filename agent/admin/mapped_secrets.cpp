#include "mapped_secrets.h"

#include "hubtether/hub/record.h"

namespace hubtether::admin {
namespace {

struct SetsOnHub {
  Json record;  // null if it has none
  std::vector<Json> sets;
  Result<> outcome;
};

Task<> read_sets(Cluster& hub, const config::Record& record, Duration timeout, SetsOnHub& found) {
  if (hub.failure()) {
    found.outcome = fail(*hub.failure());
    co_return;
  }
  auto reading = co_await hub::read_record(hub.client(), record.query(), timeout, {});
  found.record = std::move(reading.object);
  if (reading.error) found.outcome = fail(*reading.error);
  const kube::ObjectSink keep = [&found](Json set) {
    if (elements(at(set, "spec", "secretMappings")).empty()) return Result<>();
    for (const char* bulky : {"resources", "patches"}) set["spec"].erase(bulky);
    found.sets.push_back(std::move(set));
    return Result<>();
  };
  for (const rules::WatchSpec& sets : rules::sync_set_collections(record.ns)) {
    if (found.outcome) found.outcome = co_await hub.list({sets.api_version, sets.kind, sets.ns}, keep);
    if (!found.outcome && found.outcome.error().fault == Fault::not_served) found.outcome = {};
  }
}

}  // namespace

Task<MappedSecrets> with_mapped_secrets(Session& session, config::Config config, Duration timeout) {
  MappedSecrets mapped{std::move(config)};
  const auto rule = std::ranges::find(mapped.config.sync, config::SyncRule::Type::sync_sets, &config::SyncRule::type);
  if (rule == mapped.config.sync.end()) co_return mapped;
  std::vector<SetsOnHub> hubs(session.hubs.size());
  co_await in_parallel(hubs.size(), hubs.size(), [&](std::size_t hub) {
    return read_sets(session.hubs[hub], mapped.config.record, timeout, hubs[hub]);
  });
  const auto holder = std::ranges::find_if(hubs, [](const SetsOnHub& hub) { return !hub.record.is_null(); });
  for (std::size_t hub = 0; hub < hubs.size(); ++hub) {
    const auto& [record, sets, outcome] = hubs[hub];
    if (!outcome) mapped.unread.emplace(hub, outcome.error());
    if (holder == hubs.end()) continue;
    for (const Json& set : sets)
      rule->sync_sets.secrets.merge(rules::secrets_mapped_by(set, record.is_null() ? holder->record : record));
  }
  co_return mapped;
}

}  // namespace hubtether::admin
