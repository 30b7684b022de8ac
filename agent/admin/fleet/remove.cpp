// `fleet remove`. The agent may still be running, and a record that vanishes would send it to another hub. So it first
// loses its rights: on the worker, on the standbys, and last on the hub that it follows. Only then do the records go.
// It looks again until nothing is left, since a finalizer can hold a record, and a mirror can bring a copy back.
#include <fmt/core.h>

#include "account.h"
#include "hubtether/admin/fleet.h"
#include "hubtether/core/marks.h"
#include "hubtether/fleet/enrollment.h"

namespace hubtether::admin {
namespace {

// What one cluster has of the worker.
struct Site {
  Cluster* cluster;
  rules::Side side;
  bool is_standby = false;  // known not to be the Active
  std::vector<Json> rights, rest;
};

std::vector<std::string> finalizers_of(const Json& object) {
  std::vector<std::string> finalizers;
  for (const Json& each : elements(at(object, "metadata", "finalizers"))) finalizers.push_back(text(each));
  return finalizers;
}

// KubeSlice's controller does not reconcile on a demoted hub, so nothing else would take its finalizers off.
std::vector<std::string> finalizers_to_keep(const Site& site, const Json& object) {
  std::vector<std::string> finalizers = finalizers_of(object);
  std::erase_if(finalizers, [&](const std::string& each) {
    return site.is_standby && each.find("kubeslice.io/") != std::string::npos;
  });
  return finalizers;
}

std::string remark_on(const Site& site, const Json& object) {
  const std::vector<std::string> kept = finalizers_to_keep(site, object);
  if (!kept.empty()) return "waits for " + join(kept, ", ");
  return finalizers_of(object).empty() ? "" : "with KubeSlice's finalizers, as this hub is not the Active";
}

class Removal {
 public:
  Removal(FleetSession& session, const config::Config& config)
      : session_(session), config_(config), name_(config.record.name), label_(session.file.enrollment_of(name_)) {}

  Task<Removed> run(Duration timeout, std::function<bool(const std::vector<Remnant>&)> agree) {
    if (!co_await session_.read_hubs()) co_return result_;
    co_await add_worker();
    add_hubs();
    if (!co_await survey()) co_return result_;
    warn_if_set_up_by_hand();
    if (remnants().empty() || !agree(remnants())) co_return result_;
    if (worker_) worker_->client().reset();  // a connection may have died during the question
    const MonoTime deadline = runtime::now() + timeout;
    while (co_await take_away() && co_await survey() && !remnants().empty() && runtime::now() < deadline) {
      session_.tell(Notice::progress, "waiting for " + remnants().front().object + " to go");
      co_await runtime::sleep(500ms, {});
    }
    session_.tell(Notice::progress, "");
    note_what_is_left();
    co_return result_;
  }

 private:
  // A worker that is being removed may well be gone already, and its context with it.
  Task<> add_worker() {
    const auto access = session_.contexts.access_to(name_);
    if (access)
      co_await worker_.emplace(name_, *access, net::Peer::worker, session_.scope)
          .probe(config_.worker.ns, session_.probe_timeout());
    if (access && !worker_->failure()) co_return sites_.push_back({&*worker_, rules::Side::worker});
    session_.warn("its account on the worker stays: " +
                  (access ? worker_->failure()->message : access.error().message));
    result_.left.emplace_back("its account on the worker");
  }

  void add_hubs() {
    const election::Settings settings = config_.election_settings();
    const auto followed = followed_by(session_.roster.member(name_), settings);
    // A hub that was down during an earlier run has only its old claim to show, and the fleet knows better.
    const auto of_fleet = followed_by_most(session_.roster, name_, settings);
    const auto active = !followed || (of_fleet && of_fleet->since > followed->since) ? of_fleet : followed;
    for (const std::size_t hub : session_.hubs_ending_with(followed ? followed->hub : 0)) {
      // A worker that was moved alone has left a hub that is still the Active.
      const bool is_standby = active && active->hub != hub && (!of_fleet || of_fleet->hub != hub);
      sites_.push_back({&session_.hubs[hub], rules::Side::hub, is_standby});
    }
    for (std::size_t hub = 0; hub < session_.hubs.size(); ++hub) {
      if (session_.is_up(hub)) continue;
      session_.warn(name_ + " keeps its account on " + config_.hubs[hub].name +
                    "; run this command again when it is back");
      result_.left.push_back("all that " + config_.hubs[hub].name + " has");
    }
  }

  // A mirror's copy has the label too, and after a failover no mirror deletes it.
  Task<Result<>> survey_site(Site& site) {
    auto rights = co_await Account(*site.cluster, config_, site.side, label_).objects();
    if (!rights) co_return fail(rights.error());
    site.rights = std::move(*rights);
    site.rest.clear();
    std::vector<Json> wanted;
    if (site.side == rules::Side::hub) {
      wanted.push_back(rbac::manifest(config_.record.api_version, config_.record.kind, config_.record.ns, name_));
      wanted.push_back(
          rbac::manifest(kube::leases.api_version, kube::leases.kind, config_.record.ns, hub::report_name(name_)));
      std::ranges::copy(fleet::mailbox_objects(config_.record), std::back_inserter(wanted));
    } else if (!site.rights.empty()) {  // or else the Secret may be another's: a mistyped name can lead to a live agent
      wanted.push_back(rbac::manifest("v1", "Secret", config_.worker.ns, marks::token_secret));
      for (const char* name : marks::kept_secrets)
        wanted.push_back(rbac::manifest("v1", "Secret", config_.worker.ns, name));
    }
    for (const Json& each : wanted) {
      auto found = co_await site.cluster->find(each);
      if (!found) co_return fail(found.error());
      const bool is_foreign = site.side == rules::Side::hub && name_of(each) == name_ &&
                              text_at(*found, "metadata", "labels", marks::enrolled_label) != label_;
      if (!found->is_null() && !is_foreign) site.rest.push_back(std::move(*found));
    }
    co_return Result<>();
  }

  Task<bool> survey() {
    for (Site& site : sites_) {
      if (!note(site, (co_await survey_site(site)).map([] { return std::size_t{0}; }))) co_return false;
    }
    co_return true;
  }

  std::vector<Remnant> remnants() const {
    std::vector<Remnant> all;
    for (const Site& site : sites_) {
      for (const auto* objects : {&site.rights, &site.rest}) {
        for (const Json& object : *objects)
          all.push_back({site.cluster->name(), display_name(object), remark_on(site, object)});
      }
    }
    return all;
  }

  void warn_if_set_up_by_hand() {
    const auto has_account = [](const Site& site) { return site.side == rules::Side::hub && !site.rights.empty(); };
    if (!session_.roster.member(name_).latest || std::ranges::any_of(sites_, has_account)) return;
    session_.warn("no hub has an enrolled account for " + name_ +
                  "; if it was set up by hand, take its access away by hand, or it goes on syncing");
    result_.left.emplace_back("any access that it was given by hand");
  }

  Task<bool> take_away() {
    for (const Site& site : sites_) {
      if (site.rights.empty()) continue;
      if (!note(site, co_await Account(*site.cluster, config_, site.side, label_).revoke())) co_return false;
      // Only its account shows whose tokens these are, so a later run would leave them.
      if (site.side == rules::Side::worker && !co_await take_rest(site)) co_return false;
    }
    // The followed hub first, or its mirror would make the copies again.
    for (const Site& site : sites_ | std::views::reverse) {
      if (!co_await take_rest(site)) co_return false;
    }
    co_return true;
  }

  Task<bool> take_rest(const Site& site) {
    for (const Json& object : site.rest) {
      if (!note(site, co_await take_away(site, object))) co_return false;
    }
    co_return true;
  }

  static Task<Result<std::size_t>> take_away(const Site& site, const Json& object) {
    if (const auto kept = finalizers_to_keep(site, object); kept != finalizers_of(object)) {
      const Json patch = {{"metadata", {{"resourceVersion", version_of(object)}, {"finalizers", kept}}}};
      const auto released = co_await site.cluster->merge(object, patch);
      // If it has changed since it was read, the next round tries again.
      if (!released && released.error().status != 409 && released.error().status != 404)
        co_return fail(released.error());
    }
    if (is_terminating(object)) co_return 0;
    co_return co_await site.cluster->remove(object);
  }

  void note_what_is_left() {
    const bool has_failed = !session_.errors.empty();
    for (const Remnant& each : remnants()) {
      result_.left.push_back(each.object + " on " + each.cluster);
      if (!has_failed)
        session_.error(fmt::format("{}: {} is still there{}; run this command again to finish", each.cluster,
                                   each.object, each.remark.empty() ? "" : ", and " + each.remark));
    }
  }

  bool note(const Site& site, const Result<std::size_t>& removed) {
    const std::string& cluster = site.cluster->name();
    if (removed) result_.deleted[cluster] += *removed;
    if (!removed) session_.error(cluster + ": " + removed.error().message + "; run this command again to finish");
    return removed.has_value();
  }

  FleetSession& session_;
  const config::Config& config_;
  const std::string name_, label_;
  std::optional<Cluster> worker_;
  std::vector<Site> sites_;  // in the order in which the rights go
  Removed result_;
};

}  // namespace

Task<Removed> remove_worker(FleetSession& session, const config::Config& worker, Duration timeout,
                            std::function<bool(const std::vector<Remnant>&)> agree) {
  co_return co_await Removal(session, worker).run(timeout, std::move(agree));
}

}  // namespace hubtether::admin
