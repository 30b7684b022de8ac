#include "hubtether/admin/fleet_session.h"

#include <algorithm>

namespace hubtether::admin {

constexpr Duration shortest_probe = 3s;  // a hub that is taken for dead is left out of a promotion

Duration FleetSession::probe_timeout() const { return std::max(config.election.timeout, shortest_probe); }

WallTime FleetSession::now() const {
  const auto hub = std::ranges::find(was_read_, true);
  return hub == was_read_.end() ? runtime::wall_time() : hubs[hub - was_read_.begin()].now();
}

kube::Query FleetSession::reports() const {
  return {.api_version = kube::leases.api_version,
          .kind = kube::leases.kind,
          .ns = file.shared_namespace(),
          .field_selector = file.shared_namespace().empty() ? "metadata.namespace!=kube-node-lease" : ""};
}

Task<> FleetSession::read_hub(std::size_t hub, Reading what) {
  co_await hubs[hub].probe(file.shared_namespace(), probe_timeout());
  const kube::ObjectSink take_lease = [this, hub](const Json& lease) {
    roster.take_lease(lease, hubs[hub].now());
    return Result<>();
  };
  const kube::ObjectSink take_record = [this, hub](const Json& record) {
    roster.take_record(hub, record);
    return Result<>();
  };
  const kube::Query records{config.record.api_version, config.record.kind, file.shared_namespace()};
  auto read = co_await hubs[hub].list(reports(), take_lease);
  if (read && what == Reading::reports_and_records) read = co_await hubs[hub].list(records, take_record);
  was_read_[hub] = read.has_value();
  if (!read) cannot_use(hubs[hub], read.error());
}

Task<bool> FleetSession::read_hubs(Reading what) {
  co_await in_parallel(hubs.size(), hubs.size(), [this, what](std::size_t hub) { return read_hub(hub, what); });
  const bool any = std::ranges::count(was_read_, true) > 0;
  if (!any) error("no hub can be read");
  co_return any;
}

void FleetSession::cannot_use(const Cluster& cluster, const Error& why, const std::string& consequence) {
  const std::string then = consequence.empty() ? "" : "; " + consequence;
  if (is_outage(why)) return warn(cluster.name() + " is down: " + why.message + then);
  const bool is_refusal = why.status == 401 || why.status == 403 || why.fault == Fault::credential;
  error(cluster.name() + ": " + why.message + (is_refusal ? "; its context must be an administrator's" : "") + then);
}

}  // namespace hubtether::admin
