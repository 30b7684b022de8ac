#include "session.h"

#include <fmt/core.h>

#include <algorithm>

#include "../output.h"

namespace hubtether::cli {
namespace {

constexpr Duration shortest_probe = 3s;  // a hub that is taken for dead is left out of a promotion

Result<> check_overrides(const Options& options, const fleet::FleetFile& file) {
  for (const std::string& pair : options.contexts) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size())
      return fail("--context \"" + shorten(pair, 80) + "\": expected NAME=CONTEXT, such as hub-a=admin@prod-east");
    const std::string name = pair.substr(0, equals);
    if (name != options.worker && !file.common().find_hub(name))
      complain(fine, "warning: --context " + pair + " names no cluster that this command uses");
  }
  return {};
}

// Through a context that leads to the other hub, a promotion would do the opposite of what was asked.
Result<std::vector<Result<kube::Access>>> access_to_hubs(const Options& options, const fleet::FleetFile& file) {
  const std::vector<config::Hub>& hubs = file.common().hubs;
  std::vector<Result<kube::Access>> all;
  for (const config::Hub& hub : hubs) {
    auto access = admin_access(options, hub.name);
    if (!access && (!options.force || hub.name == options.hub)) return fail(access.error());
    if (!access) {  // a hub that is gone for good may have taken its context along
      all.emplace_back(fail(access.error().message, Fault::network));
      continue;
    }
    const Url& server = access->route.endpoint;
    for (std::size_t other = 0; other < hubs.size(); ++other) {
      const bool is_its_server = server == hubs[other].access.route.endpoint ||
                                 (other < all.size() && all[other] && server == all[other]->route.endpoint);
      if (&hubs[other] == &hub || !is_its_server) continue;
      return fail(fmt::format("the context \"{0}\" leads to {1}, which is {2} and not {3}; give --context {3}=CONTEXT",
                              access->context, server.str(), hubs[other].name, hub.name));
    }
    all.push_back(std::move(access));
  }
  return all;
}

Task<int> run_in_session(FleetCommand command, FleetSession& session) {
  const int status = co_await command(session);
  co_await session.scope.close();
  co_return status;
}

}  // namespace

Result<kube::Access> admin_access(const Options& options, const std::string& name) {
  std::string context = name;
  for (const std::string& pair : options.contexts) {
    if (pair.starts_with(name + "=")) context = pair.substr(name.size() + 1);
  }
  const std::string list = environment("KUBECONFIG");
  auto access = !options.kubeconfig.empty() ? kube::access_by_kubeconfig(options.kubeconfig, context)
                : !list.empty()             ? kube::access_by_kubeconfig_list(list, context)
                                : kube::access_by_kubeconfig(environment("HOME") + "/.kube/config", context);
  if (access) return access;
  return fail(
      fmt::format("no way to {0}: {1}; give --kubeconfig FILE or --context {0}=CONTEXT", name, access.error().message));
}

int run_fleet_command(FleetCommand command, const Options& options) {
  const auto file = fleet::FleetFile::load(options.config_path.empty() ? fleet::default_path : options.config_path);
  if (!file) return complain(misuse, file.error().message);
  const auto access = check_overrides(options, *file).and_then([&] { return access_to_hubs(options, *file); });
  if (!access) return complain(misuse, access.error().message);
  FleetSession session(*file, options, *access);
  return runtime::run(run_in_session(command, session));
}

FleetSession::FleetSession(const fleet::FleetFile& fleet_file, const Options& given,
                           const std::vector<Result<kube::Access>>& hub_access)
    : file(fleet_file), options(given), roster(fleet_file), was_read_(hub_access.size()) {
  for (const config::Hub& hub : file.common().hubs) {
    const Result<kube::Access>& access = hub_access[hubs.size()];
    hubs.emplace_back(hub.name, access.value_or(hub.access), net::Peer::hub, scope);
    if (!access) hubs.back().give_up(access.error());
  }
}

Duration FleetSession::probe_timeout() const { return std::max(file.common().election.timeout, shortest_probe); }

WallTime FleetSession::now() const {
  const auto hub = std::ranges::find(was_read_, true);
  return hub == was_read_.end() ? runtime::wall_time() : hubs[hub - was_read_.begin()].now();
}

kube::Query FleetSession::record_of(const std::string& worker) const {
  return {file.common().record.api_version, file.common().record.kind, file.namespace_for(worker), "", worker};
}

kube::Query FleetSession::reports() const {
  return {.api_version = kube::leases.api_version,
          .kind = kube::leases.kind,
          .ns = file.shared_namespace(),
          .field_selector = file.shared_namespace().empty() ? "metadata.namespace!=kube-node-lease" : ""};
}

Result<std::string> FleetSession::ca_for_workers(std::size_t hub) {
  const kube::Access& configured = file.common().hubs[hub].access;
  return ca_of(configured.login.ca.empty() ? hubs[hub].client().credentials().access() : configured);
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
  const kube::Query records{file.common().record.api_version, file.common().record.kind, file.shared_namespace()};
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

void FleetSession::warn(const std::string& message) {
  warnings_.push_back(message);
  complain(fine, "warning: " + message);
}

void FleetSession::error(const std::string& message) {
  errors_.push_back(message);
  complain(finding, message);
}

void FleetSession::cannot_use(const Admin& cluster, const Error& why, const std::string& consequence) {
  const std::string then = consequence.empty() ? "" : "; " + consequence;
  if (is_outage(why)) return warn(cluster.name() + " is down: " + why.message + then);
  const bool is_refusal = why.status == 401 || why.status == 403 || why.fault == Fault::credential;
  error(cluster.name() + ": " + why.message + (is_refusal ? "; its context must be an administrator's" : "") + then);
}

int FleetSession::conclude(Json result) const {
  const bool ok = errors_.empty();
  result.update(messages());
  result["ok"] = ok;
  if (options.json()) print_json(result);
  return ok ? fine : finding;
}

}  // namespace hubtether::cli
