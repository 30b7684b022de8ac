// `fleet enroll`: all that each worker needs on the hubs, on itself and on disk. Every step can be repeated.
#include <fmt/core.h>

#include "../mapped_secrets.h"
#include "account.h"
#include "enroll_folder.h"
#include "enroll_record.h"
#include "enroll_trust.h"
#include "hubtether/core/file.h"
#include "hubtether/kube/lease.h"
#include "hubtether/state/store.h"
#include "keys.h"

namespace hubtether::admin {
namespace {

using fleet::HubKind;
using rules::Side;

// Of one worker. `check` writes nothing, and `carry_out` does nothing unless that has passed.
class Enrollment {
 public:
  // With no `worker`, only the hubs are contacted.
  Enrollment(FleetSession& session, const config::Config& config, const EnrollOptions& options, WorkerFolder folder,
             const std::optional<kube::Access>& worker, std::vector<rules::HubAccess> trust)
      : session_(session),
        config_(config),
        options_(options),
        name_(config.record.name),
        label_(session.file.enrollment_of(name_)),
        folder_(std::move(folder)),
        records_(session, config, options.edits),
        hubs_(std::move(trust)),
        result_{.worker = name_, .folder = folder_.path()} {
    if (worker) worker_.emplace(name_, *worker, net::Peer::worker, session.scope);
  }

  Task<> check() {
    may_go_on_ = co_await passes_checks();
    if (worker_) worker_->client().reset();  // a thousand workers must not take a thousand descriptors
  }

  // Two contexts may lead to one cluster, where the second worker would take over the first one's account.
  void take_place(std::map<std::pair<std::string, std::string>, std::string>& places) {
    if (!may_go_on_ || !worker_) return;
    const std::string& first = places.try_emplace({holder_.cluster_id, config_.worker.ns}, name_).first->second;
    if (first != name_) may_go_on_ = fails(name_ + ": its context leads to the same cluster as that of " + first);
  }

  Task<> carry_out(const crypto::SigningKey& key) {
    if (!may_go_on_ || !choose_numbers() || (options_.replace && !co_await end_earlier_tokens())) co_return;
    if (records_.followed) result_.follows = config_.hubs[records_.followed->hub].name;
    if (!options_.replace && awaits_update(session_.roster.member(name_), session_.file)) {
      old_rights_ = Account::OldRights::kept;
      tell(name_ + " runs an earlier config, and keeps the rights for that until `hubtether fleet update`");
    }
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) co_await enroll_on(hub);
    if (!co_await records_.edit()) result_.has_failed = true;
    if (const auto enrolled = co_await enroll_on_worker(); !enrolled) {
      fails(name_ + ": " + enrolled.error().message);
    } else if (result_.hubs.empty()) {
      fails(name_ + " is enrolled on no hub");
    } else if (const auto written = write_files(key); !written) {
      fails(written.error().message);
    }
    if (worker_) worker_->client().reset();
  }

  const Enrolled& result() const { return result_; }

 private:
  void tell(const std::string& line) const { session_.tell(Notice::step, line); }

  void warn_once(const std::string& message) {
    if (std::ranges::count(session_.warnings, message) == 0) session_.warn(message);
  }

  bool fails(const std::string& message) {
    session_.error(message);
    result_.has_failed = true;
    return false;
  }

  void cannot_use(std::size_t hub, const Error& why, const std::string& consequence = "") {
    session_.cannot_use(session_.hubs[hub], why, consequence);
    result_.has_failed |= !is_outage(why);
  }

  // What is then written there could take away rights that the worker needs, or give its name away.
  void leave_out(std::size_t hub, const Error& why) {
    cannot_use(hub, why);
    left_out_.insert(hub);
  }

  bool is_up(std::size_t hub) const { return session_.is_up(hub) && !left_out_.contains(hub); }

  Task<bool> passes_checks() {
    if (worker_ && !co_await is_the_right_worker()) co_return false;
    if (session_.file.hub_kind() == HubKind::hive && session_.roster.member(name_).records.empty()) {
      co_return fails(
          fmt::format("no hub has the ClusterDeployment {}/{}; install or adopt the cluster with Hive first",
                      config_.record.ns, name_));
    }
    co_await read_hubs();
    if (!(worker_ ? co_await may_have_the_name() : may_hand_out_the_name())) co_return false;
    records_.followed = co_await choose_hub();
    warn_if_attributes_are_out_of_reach();
    co_return true;
  }

  void warn_if_attributes_are_out_of_reach() {
    const bool was_enrolled = holder_.has_reported || holder_.is_enrolled_here || folder_.has_earlier_files();
    const bool is_one_down = session_.hubs_ending_with(0).size() < hubs_.size();
    if (was_enrolled && is_one_down && session_.roster.member(name_).records.empty())
      session_.warn(
          "no hub that is up has a record of " + name_ +
          ", so the new one gets only the labels and values that are given now; `hubtether fleet set` adds others");
  }

  Task<bool> is_the_right_worker() {
    co_await worker_->probe(config_.worker.ns, kube::patient_timeout);
    const auto unclaimed = co_await Account(*worker_, config_, Side::worker, label_).check_unclaimed();
    if (!unclaimed) fails(name_ + ": " + unclaimed.error().message + "; check its context");
    for (Cluster& hub : session_.hubs) {
      if (hub.route().endpoint == worker_->route().endpoint)
        session_.warn("the context of " + name_ + " leads to " + hub.name() +
                      ", so that cluster is both a hub and a worker");
    }
    co_return unclaimed.has_value();
  }

  // What they have of this worker.
  Task<> read_hubs() {
    const std::vector<std::size_t> were_up = session_.hubs_ending_with(0);
    MappedSecrets mapped = co_await with_mapped_secrets(session_, config_, kube::patient_timeout);
    needs_ = std::move(mapped.config);
    for (const std::size_t hub : were_up) {
      const Result<> read = mapped.unread.contains(hub) ? fail(mapped.unread.at(hub)) : co_await read_hub(hub);
      if (!read) leave_out(hub, read.error());
    }
    holder_.has_reported = session_.roster.member(name_).latest.has_value();
  }

  Task<Result<>> read_hub(std::size_t hub) {
    const auto account = co_await Account(session_.hubs[hub], config_, Side::hub, label_).get();
    if (!account) co_return fail(account.error());
    if (!account->is_null()) holder_.accounts.push_back(earlier_accounts_[hub] = *account);
    const auto update = co_await session_.hubs[hub].find(fleet::update_object(config_.record));
    if (!update) co_return fail(update.error());
    posted_serial_ = std::max(posted_serial_, fleet::posted_serial(*update));
    co_return co_await records_.read(hub);
  }

  // The uid of kube-system is the usual identity of a cluster. It outlasts a change of its address and its CA.
  Task<Result<>> identify_cluster() {
    const auto system = co_await worker_->call({.path = "/api/v1/namespaces/kube-system"});
    if (!system) co_return fail("cannot tell which cluster it is", system.error());
    const auto enrolled = co_await Account(*worker_, config_, Side::worker, label_).objects();
    if (!enrolled) co_return fail(enrolled.error());
    const auto lease = co_await worker_->call({.path = kube::leases.path(config_.worker.ns, kube::Lease::name)});
    const auto is_agents_account = [this](const Json& object) {  // the cluster may be a hub as well
      return text_at(object, "kind") == "ServiceAccount" &&
             name_of(object) == rbac::account_for(config_, Side::worker).name;
    };
    holder_.cluster_id = uid_of(*system);
    holder_.is_enrolled_here = std::ranges::any_of(*enrolled, is_agents_account);
    holder_.has_agent_here = lease.has_value();
    co_return Result<>();
  }

  Task<bool> may_have_the_name() {
    if (const auto known = co_await identify_cluster(); !known) co_return fails(name_ + ": " + known.error().message);
    if (options_.replace || !is_another_cluster(holder_)) co_return true;
    co_return fails(fmt::format(
        "nothing was changed for {0}, as that name belongs to another cluster than the one at {1}. Check its context, "
        "or choose another name. To move the name here, and end the other cluster's tokens, give --replace",
        name_, worker_->route().endpoint.str()));
  }

  // With no way to the cluster, only its earlier files show that the same one is meant.
  bool may_hand_out_the_name() {
    if (options_.replace || folder_.has_earlier_files()) return true;
    if (holder_.has_reported || !session_.roster.member(name_).defect.empty()) {
      return fails(
          fmt::format("nothing was changed for {0}, as a worker of that name has reported, and {1} does not hold its "
                      "earlier files. "
                      "Give --out their folder, or choose another name. For its roles alone, give --rights-only. To "
                      "move the name, and end that worker's "
                      "tokens, give --replace",
                      name_, folder_.path().string()));
    }
    if (!earlier_accounts_.empty())
      session_.warn(name_ + " was enrolled before, and the files from then still work; --replace ends their tokens");
    return true;
  }

  // The files get a serial above every update so far, so they win over those once they are installed.
  bool choose_numbers() {
    const fleet::Member& member = session_.roster.member(name_);
    const WallTime now = runtime::wall_time();
    const Serial salt = fleet::newest_key_salt(earlier_accounts_);
    const auto serial = fleet::next_serial(std::max({posted_serial_, reported_serial(member, now), salt}), now);
    if (!serial) return fails(name_ + ": " + serial.error().message);
    serial_ = *serial;
    generation_ = fleet::kept_spec(earlier_accounts_, 0, reported_generation(member, now)).generation;
    key_salt_ = options_.replace || earlier_accounts_.empty() ? serial_ : salt;
    return true;
  }

  // A token dies with its account, renewed ones too. As in `remove`, the followed hub comes last.
  Task<bool> end_earlier_tokens() {
    std::vector<std::string> ended;
    for (const std::size_t hub : session_.hubs_ending_with(records_.followed ? records_.followed->hub : 0)) {
      if (!is_up(hub) || !earlier_accounts_.contains(hub)) continue;
      if (worker_ && fleet::is_issued_to(earlier_accounts_[hub], holder_.cluster_id)) continue;
      Cluster& admin = session_.hubs[hub];
      auto removed = co_await Account(admin, config_, Side::hub, label_).revoke();
      if (removed) removed = co_await admin.remove(earlier_accounts_[hub]);  // one made by hand has no label
      if (removed) removed = co_await admin.remove(empty_report());
      for (const Json& object :
           fleet::mailbox_objects(config_.record)) {  // what was asked of one cluster is not for another
        if (removed) removed = co_await admin.remove(object);
      }
      if (!removed)
        co_return fails(admin.name() + ": " + removed.error().message + "; run this command again to finish");
      ended.push_back(admin.name());
    }
    earlier_accounts_.clear();
    if (ended.empty()) co_return true;
    tell(fmt::format("{}: the earlier tokens of {} are ended; stop the agent that had them", join(ended, ", "), name_));
    // Until then an old token would count as the new account's, and could renew itself as that.
    co_await runtime::sleep(token_cache, {});
    co_return true;
  }

  Json empty_report() const {
    return rbac::manifest(kube::leases.api_version, kube::leases.kind, config_.record.ns, hub::report_name(name_));
  }

  // A worker that has run before stays where it is, even if it has never reported.
  Task<std::optional<fleet::Followed>> choose_hub() {
    const election::Settings settings = config_.election_settings();
    const fleet::Member& member = session_.roster.member(name_);
    if (const auto own = followed_by(member, settings)) co_return own;
    if (worker_ && !member.records.empty()) {
      const auto state = co_await state::StateStore(worker_->client(), config_.worker.ns).load({});
      const auto elected = state ? election::with_present_names(settings, state->memory).followed : std::nullopt;
      if (elected)
        co_return fleet::Followed{*config_.find_hub(elected->hub),
                                  elected->claim ? elected->claim->updated : std::nullopt};
    }
    co_return followed_by_most(session_.roster, name_, settings);
  }

  Task<Result<std::string>> token_for(kube::ServiceAccount account, Cluster& cluster, bool renews) {
    auto token = co_await issue_token(cluster, std::move(account), options_.token_lifetime);
    const auto granted = token ? kube::claims_of(*token).lifetime : std::nullopt;
    if (granted && renews)
      result_.may_be_off_for = std::min(result_.may_be_off_for.value_or(Duration::max()), *granted / 2);
    if (granted && *granted < options_.token_lifetime)
      warn_once(fmt::format("{} grants tokens for only {}; start the agent within that time", cluster.name(),
                            format_duration(*granted)));
    co_return token;
  }

  Task<Result<>> try_to_enroll_on(std::size_t hub) {
    Cluster& admin = session_.hubs[hub];
    const auto discovery = co_await discover(admin, Side::hub);
    if (!discovery) co_return fail(discovery.error());
    fleet::AccountSpec spec = fleet::kept_spec(earlier_accounts_, hub, generation_);
    spec.key_salt = key_salt_;
    spec.token_lifetime = options_.token_lifetime;
    if (worker_) spec.issued_to = holder_.cluster_id;
    const auto grants = grants_for(session_.file, needs_, Side::hub, *discovery, config_.hubs[hub].renew, generation_);
    const auto account = co_await Account(admin, config_, Side::hub, label_).create(grants, spec, old_rights_);
    if (!account) co_return fail(account.error());
    if (result_.hubs.empty()) {
      for (const std::string& warning : exposures_of(session_.file, config_, *discovery)) warn_once(warning);
    }
    for (const auto& [kind, known] : *discovery) {
      if (known) served_by_hubs_.emplace(kind, known);
    }
    const auto record = co_await records_.enroll_on(hub);
    if (!record) co_return fail(record.error());
    const auto report = co_await admin.get_or_create(empty_report());
    if (!report) co_return fail(report.error());
    const auto token = co_await token_for(*account, admin, config_.hubs[hub].renew);
    if (!token) co_return fail(token.error());
    hubs_[hub].token = *token;
    result_.hubs.push_back(admin.name());
    tell(fmt::format("{}: {}'s account, roles, report, {}", admin.name(), name_, *record));
    co_return Result<>();
  }

  Task<> enroll_on(std::size_t hub) {
    if (!options_.replace) hubs_[hub].token = folder_.earlier_token(config_.hubs[hub].name);
    const std::string outcome = name_ + " was not enrolled on " + config_.hubs[hub].name;
    const std::string remedy = std::string("; run this command again when it is back, and install the new files") +
                               (options_.replace ? "; until then the earlier tokens work there" : "");
    if (!is_up(hub)) co_return session_.warn(outcome + remedy);
    const auto enrolled = co_await try_to_enroll_on(hub);
    if (!enrolled) cannot_use(hub, enrolled.error(), outcome + (is_outage(enrolled.error()) ? remedy : ""));
  }

  Task<Result<rbac::Discovery>> discover(Cluster& cluster, Side side) {
    const auto discovery = co_await cluster.discover_all(config_, side);
    std::vector<std::string> unserved;
    for (const auto& [kind, known] : discovery.value_or(rbac::Discovery())) {
      if (!known) unserved.push_back(kind.second);
    }
    if (!unserved.empty())
      warn_once(cluster.name() + " does not serve " + join(unserved, ", ") +
                "; install the CRDs, and run this command again");
    co_return discovery;
  }

  std::vector<rbac::Grant> worker_grants(const rbac::Discovery& discovery) const {
    return grants_for(session_.file, needs_, Side::worker, discovery, config_.worker.renew);
  }

  Task<Result<>> enroll_on_worker() {
    if (!worker_) co_return Result<>();
    const auto discovery = co_await discover(*worker_, Side::worker);
    if (!discovery) co_return fail(discovery.error());
    const auto account = co_await Account(*worker_, config_, Side::worker, label_).create(worker_grants(*discovery));
    if (!account) co_return fail(account.error());
    const auto token = co_await token_for(*account, *worker_, config_.worker.renew);
    if (!token) co_return fail(token.error());
    const kube::Credentials& admin = worker_->client().credentials();
    worker_access_ = {.endpoint = admin.route().endpoint.str(),
                      .ca = ca_of(admin.access()).value_or(""),
                      .token = *token,
                      .tls_server_name = admin.route().tls_server_name};
    tell(name_ + ": account and roles");
    co_return Result<>();
  }

  Result<> write_files(const crypto::SigningKey& key) {
    const std::string lost = hub_lost_by_files(session_.roster.member(name_), config_, hubs_, generation_);
    if (!options_.replace && !lost.empty())
      return fail(
          fmt::format("no files were written for {0}, as they would lack the token for {1} that an update gave "
                      "it; run this again when {1} is back, or has left the fleet file",
                      name_, lost));
    auto files = files_for(session_.file, config_, hubs_, serial_, key, key_salt_);
    if (worker_) {
      files[fleet::kubeconfig_file] = rules::kubeconfig_for(worker_access_, "", "worker");
    } else {  // a kind that is copied has the same name on both sides
      files.merge(files_for_site(session_.file, config_, worker_grants(served_by_hubs_), options_.token_lifetime));
    }
    auto written = folder_.write(std::move(files), options_.replace);
    if (!written) return fail(written.error());
    result_.files = std::move(*written);
    return {};
  }

  FleetSession& session_;
  const config::Config& config_;
  const EnrollOptions& options_;
  const std::string name_, label_;
  const WorkerFolder folder_;
  WorkerRecords records_;
  std::optional<Cluster> worker_;
  bool may_go_on_ = false;
  std::set<std::size_t> left_out_;
  config::Config needs_;  // with the Secrets that its sets map
  fleet::NameHolder holder_;
  fleet::AccountsByHub earlier_accounts_;
  Account::OldRights old_rights_ = Account::OldRights::removed;
  Serial posted_serial_ = 0, serial_ = 0, generation_ = 0, key_salt_ = 0;
  rbac::Discovery served_by_hubs_;
  std::vector<rules::HubAccess> hubs_;
  rules::HubAccess worker_access_;
  Enrolled result_;
};

// By worker. None has one with --hubs-only.
Result<std::vector<std::optional<kube::Access>>> ways_to(const std::vector<config::Config>& workers,
                                                         const Contexts& contexts, bool hubs_only) {
  std::vector<std::optional<kube::Access>> ways;
  for (const config::Config& worker : workers) {
    const std::string& name = worker.record.name;
    if (worker.find_hub(name)) return fail(name + " is a hub's name; give the worker another");
    ways.emplace_back();
    if (hubs_only) continue;
    auto access = contexts.access_to(name);
    if (!access) return fail(access.error().message + ", or enroll it with --hubs-only");
    ways.back() = std::move(*access);
  }
  return ways;
}

}  // namespace

Task<Result<Enrollments>> enroll(FleetSession& session, const std::vector<config::Config>& workers,
                                 EnrollOptions options) {
  const auto ways = ways_to(workers, session.contexts, options.hubs_only);
  if (!ways) co_return fail(ways.error());
  const auto trust = trust_for_workers(session);
  if (!trust) co_return fail(trust.error());
  if (const auto made = make_private_folder(options.folder); !made) co_return fail(made.error());
  const std::filesystem::path out = options.folder;
  std::deque<Enrollment> all;
  for (const config::Config& worker : workers) {
    WorkerFolder folder(workers.size() > 1 ? out / worker.record.name : out, worker);
    if (const auto claimed = folder.claim(options.hubs_only); !claimed) co_return fail(claimed.error());
    all.emplace_back(session, worker, options, std::move(folder), (*ways)[all.size()], *trust);
  }

  Enrollments outcome;
  const bool any_is_up = co_await session.read_hubs();
  if (any_is_up) outcome.is_misconfigured = !co_await would_trust_hubs(session, *trust);
  if (any_is_up && !outcome.is_misconfigured) {
    const auto keys = keys_for_enrolling(session, options.key_file);
    if (!keys) co_return fail(keys.error());
    constexpr std::size_t at_once = 8;
    co_await in_parallel(all.size(), at_once, [&](std::size_t each) { return all[each].check(); });
    std::map<std::pair<std::string, std::string>, std::string> places;
    for (Enrollment& each : all) each.take_place(places);
    co_await in_parallel(all.size(), at_once, [&](std::size_t each) { return all[each].carry_out(keys->current); });
  }
  for (const Enrollment& each : all) outcome.workers.push_back(each.result());
  co_return outcome;
}

}  // namespace hubtether::admin
