#include "hubtether/admin/fleet_session.h"

#include <algorithm>

#include "hubtether/fleet/claims.h"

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

Task<> FleetSession::read_hub(std::size_t hub, Reading what, std::string selector, bool is_known_down) {
  co_await hubs[hub].probe(file.shared_namespace(), probe_timeout());
  const kube::ObjectSink take_lease = [this, hub](const Json& lease) {
    roster.take_lease(lease, hubs[hub].now());
    return Result<>();
  };
  const kube::ObjectSink take_record = [this, hub](const Json& record) {
    roster.take_record(hub, record);
    return Result<>();
  };
  const kube::ObjectSink select_record = [this, hub](const Json& record) {
    roster.select_record(hub, record);
    return Result<>();
  };
  kube::Query records{config.record.api_version, config.record.kind, file.shared_namespace()};
  auto read = co_await hubs[hub].list(reports(), take_lease);
  if (read && what == Reading::reports_and_records) read = co_await hubs[hub].list(records, take_record);
  records.label_selector = std::move(selector);
  if (read && !records.label_selector.empty()) read = co_await hubs[hub].list(records, select_record);
  was_read_[hub] = read.has_value();
  if (!read && !is_known_down) cannot_use(hubs[hub], read.error());
}

Task<bool> FleetSession::read_hubs(Reading what, std::string selector) {
  co_await in_parallel(hubs.size(), hubs.size(), [&](std::size_t hub) { return read_hub(hub, what, selector); });
  const bool any = std::ranges::count(was_read_, true) > 0;
  if (!any) error("no hub can be read");
  co_return any;
}

Task<> FleetSession::read_reports_again(bool also_down) {
  std::vector<std::size_t> asked;
  for (std::size_t hub = 0; hub < hubs.size(); ++hub) {
    if (is_up(hub) || (also_down && logins_.at(hub))) asked.push_back(hub);
  }
  co_await in_parallel(asked.size(), asked.size(), [&](std::size_t index) {
    const bool is_known_down = !is_up(asked[index]);
    hubs[asked[index]].try_again();
    was_read_[asked[index]] = !is_known_down;
    return read_hub(asked[index], Reading::reports, "", is_known_down);
  });
}

Task<std::optional<std::vector<std::string>>> FleetSession::choose_workers(WorkerChoice choice, Reading what) {
  const bool by_labels = !choice.selector.empty();
  if (!co_await read_hubs(by_labels ? Reading::reports_and_records : what, choice.selector)) co_return std::nullopt;
  const election::Settings settings = config.election_settings();
  std::vector<std::string> chosen, unknown;
  for (const auto& [name, member] : roster.members()) {
    const bool is_named = choice.names.empty() || choice.names.contains(name);
    if (member.in_fleet && is_named && (!by_labels || is_selected(member, settings))) chosen.push_back(name);
  }
  std::ranges::set_difference(choice.names, chosen, std::back_inserter(unknown));
  if (!unknown.empty()) {
    error("the fleet has no " + some_of(unknown) + "; `hubtether fleet status` lists its workers");
  } else if (by_labels && chosen.empty()) {
    error("no worker's record matches " + choice.selector);
  } else {
    co_return chosen;
  }
  co_return std::nullopt;
}

std::vector<std::size_t> FleetSession::hubs_ending_with(std::size_t last) const {
  std::vector<std::size_t> order;
  for (std::size_t hub = 0; hub < hubs.size(); ++hub) {
    if (is_up(hub)) order.insert(hub == last ? order.end() : order.begin(), hub);
  }
  return order;
}

void FleetSession::cannot_use(const Cluster& cluster, const Error& why, const std::string& consequence) {
  const std::string then = consequence.empty() ? "" : "; " + consequence;
  if (is_outage(why)) return warn(cluster.name() + " is down: " + why.message + then);
  const bool is_refusal = why.status == 401 || why.status == 403 || why.fault == Fault::credential;
  error(cluster.name() + ": " + why.message + (is_refusal ? "; its context must be an administrator's" : "") + then);
}

}  // namespace hubtether::admin
