// `fleet remove`. The agent may still be running, and a record that vanishes would send it to another hub. So it first
// loses its rights: on the worker, on the standbys, and last on the hub that it follows. Only then do the records go.
#include "account.h"
#include "hubtether/admin/fleet.h"
#include "hubtether/core/marks.h"

namespace hubtether::admin {
namespace {

class Removal {
 public:
  Removal(FleetSession& session, const config::Config& config)
      : session_(session), config_(config), name_(config.record.name), label_(session.file.enrollment_of(name_)) {}

  Task<std::map<std::string, std::size_t>> run() {
    if (!co_await session_.read_hubs()) co_return removed_;
    co_await revoke_on_worker();
    const std::vector<std::size_t> hubs = hubs_in_order();
    for (const std::size_t hub : hubs) {
      Account account(session_.hubs[hub], config_, rules::Side::hub, label_);
      if (!note(session_.hubs[hub], co_await account.revoke())) co_return removed_;
    }
    const auto had_account = [&](std::size_t hub) { return removed_[config_.hubs[hub].name] > 0; };
    if (session_.roster.member(name_).latest && std::ranges::none_of(hubs, had_account))
      session_.warn("no hub had an enrolled account for " + name_ +
                    "; if it was set up by hand, take its access away by hand, or it goes on syncing");
    for (const std::size_t hub : hubs) note(session_.hubs[hub], co_await remove_record(hub));
    for (const std::size_t hub : hubs) {
      const Json report =
          rbac::manifest(kube::leases.api_version, kube::leases.kind, config_.record.ns, hub::report_name(name_));
      note(session_.hubs[hub], co_await session_.hubs[hub].remove(report));
    }
    co_return removed_;
  }

 private:
  std::vector<std::size_t> hubs_in_order() {
    const fleet::Member& member = session_.roster.member(name_);
    const auto followed = followed_by(member, config_.election_settings()).value_or(fleet::Followed{});
    std::vector<std::size_t> hubs;
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (session_.is_up(hub)) {
        hubs.insert(hub == followed.hub ? hubs.end() : hubs.begin(), hub);
      } else {
        session_.warn(name_ + " keeps its account on " + config_.hubs[hub].name +
                      "; run this command again when it is back");
      }
    }
    return hubs;
  }

  Task<Result<std::size_t>> remove_record(std::size_t hub) {
    const auto& records = session_.roster.member(name_).records;
    if (!records.contains(hub) || !records.at(hub).enrolled || records.at(hub).mirrored) co_return 0;
    co_return co_await session_.hubs[hub].remove(
        rbac::manifest(config_.record.api_version, config_.record.kind, config_.record.ns, name_));
  }

  // A worker that is being removed may well be gone already, and its context with it.
  Task<> revoke_on_worker() {
    const auto access = session_.contexts.access_to(name_);
    if (!access) co_return session_.warn("its account on the worker stays: " + access.error().message);
    Cluster worker(name_, *access, net::Peer::worker, session_.scope);
    co_await worker.probe(config_.worker.ns, session_.probe_timeout());
    if (worker.failure()) co_return session_.warn("its account on the worker stays: " + worker.failure()->message);
    Account account(worker, config_, rules::Side::worker, label_);
    const auto revoked = co_await account.revoke();
    // Unless the account was this worker's, the Secret may be another's: a mistyped name can lead to a live agent.
    if (note(worker, revoked) && *revoked > 0)
      note(worker, co_await worker.remove(rbac::manifest("v1", "Secret", config_.worker.ns, marks::token_secret)));
  }

  bool note(const Cluster& cluster, const Result<std::size_t>& removed) {
    if (removed) removed_[cluster.name()] += *removed;
    if (!removed)
      session_.error(cluster.name() + ": " + removed.error().message + "; run this command again to finish");
    return removed.has_value();
  }

  FleetSession& session_;
  const config::Config& config_;
  const std::string name_, label_;
  std::map<std::string, std::size_t> removed_;  // by cluster
};

}  // namespace

Task<std::map<std::string, std::size_t>> remove_worker(FleetSession& session, const config::Config& worker) {
  co_return co_await Removal(session, worker).run();
}

}  // namespace hubtether::admin
