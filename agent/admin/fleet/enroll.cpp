// `fleet enroll`: all that one worker needs on the hubs, on itself and on disk. Every step can be repeated.
#include <fmt/core.h>

#include <filesystem>

#include "../claims.h"
#include "../mapped_secrets.h"
#include "account.h"
#include "hubtether/admin/fleet.h"
#include "hubtether/core/file.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"
#include "hubtether/fleet/enrollment.h"
#include "hubtether/kube/lease.h"
#include "hubtether/state/store.h"

namespace hubtether::admin {
namespace {

using fleet::HubKind;
using rbac::manifest;
using rules::Side;

// Creates it if need be. A slip of --out must not overwrite another worker's credentials, or someone else's files.
Result<> claim_folder(const std::filesystem::path& folder, const std::string& worker) {
  if (auto made = make_private_folder(folder); !made) return made;
  const auto read = [&](const char* name) { return read_file(folder / name).and_then(parse_yaml).value_or(Json()); };
  const Json config = read(fleet::config_file), values = read(fleet::values_file);
  // The config that a package installs has no `cluster` yet.
  if (config.contains("cluster") && text_at(config, "cluster", "name") != worker)
    return fail((folder / fleet::config_file).string() + " is not " + worker + "'s config; give another --out");
  if (!values.is_null() && text_at(values, "config", "cluster", "name") != worker)
    return fail((folder / fleet::values_file).string() + " does not hold " + worker + "'s values; give another --out");
  return {};
}

// From an earlier run, or empty. It stays good while its hub is down.
std::string earlier_token(const std::filesystem::path& folder, const std::string& hub) {
  return std::string(trim(read_file(folder / fleet::token_file(hub)).value_or("")));
}

// `files` is by path within the folder. Returns the paths that were written.
// The config comes last, so a running agent that reloads it finds the files that it names.
Result<std::vector<std::string>> write_folder(const std::filesystem::path& folder,
                                              std::map<std::string, std::string> files) {
  const auto config = files.extract(fleet::config_file);
  std::vector<std::pair<std::string, std::string>> in_order(files.begin(), files.end());
  in_order.emplace_back(config.key(), config.mapped());
  std::vector<std::string> paths;
  for (const auto& [name, content] : in_order) {
    const std::filesystem::path path = folder / name;
    if (const auto made = make_private_folder(path.parent_path()); !made) return fail(made.error());
    if (const auto written = replace_file(path, content); !written) return fail(written.error());
    paths.push_back(path);
  }
  return paths;
}

class Enrollment {
 public:
  Enrollment(FleetSession& session, const config::Config& config, const kube::Access& worker,
             const EnrollOptions& options)
      : session_(session),
        config_(config),
        name_(config.record.name),
        label_(session.file.enrollment_of(name_)),
        folder_(options.folder),
        lifetime_(options.token_lifetime),
        replaces_(options.replace),
        worker_(name_, worker, net::Peer::worker, session.scope) {}

  // Nothing is written to a cluster until all that can be checked has been.
  Task<Result<Enrolled>> run() {
    if (const auto usable = claim_folder(folder_, name_).and_then([this] { return read_authorities(); }); !usable)
      co_return fail(usable.error());
    if (!co_await is_the_right_worker() || !co_await session_.read_hubs()) co_return result_;
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
      if (!co_await is_at_its_endpoint(hub)) co_return Enrolled{.is_misconfigured = true};
    }
    if (session_.file.hub_kind() == HubKind::hive && session_.roster.member(name_).records.empty()) {
      session_.error(fmt::format("no hub has the ClusterDeployment {}/{}; install or adopt the cluster with Hive first",
                                 config_.record.ns, name_));
      co_return result_;
    }
    co_await find_mapped_secrets();
    if (!co_await may_have_the_name()) co_return result_;
    followed_ = co_await choose_hub();
    if (followed_) result_.follows = config_.hubs[followed_->hub].name;

    if (replaces_ && !co_await end_earlier_tokens()) co_return result_;
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) co_await enroll_on(hub);
    if (const auto enrolled = co_await enroll_on_worker(); !enrolled) {
      session_.error(name_ + ": " + enrolled.error().message);
    } else if (result_.hubs.empty()) {
      session_.error(name_ + " is enrolled on no hub");
    } else if (const auto written = write_files(); !written) {
      session_.error(written.error().message);
    }
    co_return result_;
  }

 private:
  void tell(const std::string& line) const { session_.tell(Notice::step, line); }

  Result<> read_authorities() {
    for (std::size_t index = 0; index < config_.hubs.size(); ++index) {
      const config::Hub& hub = config_.hubs[index];
      const auto ca = session_.ca_for_workers(index);
      if (!ca) return fail(hub.name, ca.error());
      if (ca->empty())
        return fail("there is no CA certificate to give the worker for " + hub.name +
                    "; set its caFile in the fleet file");
      const kube::Route& admin = session_.hubs[index].route();
      const bool needs_name = hub.access.route.tls_server_name.empty() && admin.endpoint == hub.access.route.endpoint;
      hubs_.push_back({.ca = *ca,
                       .token = replaces_ ? "" : earlier_token(folder_, hub.name),
                       .tls_server_name = needs_name ? admin.tls_server_name : ""});
    }
    return {};
  }

  Task<bool> is_the_right_worker() {
    co_await worker_.probe(config_.worker.ns, kube::patient_timeout);
    Account account(worker_, config_, Side::worker, label_);
    const auto unclaimed = co_await account.check_unclaimed();
    if (!unclaimed) session_.error(name_ + ": " + unclaimed.error().message + "; check its context");
    for (Cluster& hub : session_.hubs) {
      if (hub.route().endpoint == worker_.route().endpoint)
        session_.warn("the context of " + name_ + " leads to " + hub.name() +
                      ", so that cluster is both a hub and a worker");
    }
    co_return unclaimed.has_value();
  }

  // What is then written there could take away rights that the worker needs, or give its name away.
  void leave_out(std::size_t hub, const Error& why) {
    session_.cannot_use(session_.hubs[hub], why);
    session_.hubs[hub].give_up(why);
  }

  Task<> find_mapped_secrets() {
    const std::vector<std::size_t> were_up = session_.hubs_ending_with(0);
    MappedSecrets mapped = co_await with_mapped_secrets(session_, config_, kube::patient_timeout);
    needs_ = std::move(mapped.config);
    for (const std::size_t hub : were_up) {
      if (mapped.unread.contains(hub)) leave_out(hub, mapped.unread.at(hub));
    }
  }

  // The uid of kube-system is the usual identity of a cluster. It outlasts a change of its address and its CA.
  Task<Result<fleet::NameHolder>> read_name_holder() {
    const auto system = co_await worker_.call({.path = "/api/v1/namespaces/kube-system"});
    if (!system) co_return fail("cannot tell which cluster it is", system.error());
    const auto enrolled = co_await Account(worker_, config_, Side::worker, label_).objects();
    if (!enrolled) co_return fail(enrolled.error());
    const auto lease = co_await worker_.call({.path = kube::leases.path(config_.worker.ns, kube::Lease::name)});
    const auto is_agents_account = [this](const Json& object) {  // the cluster may be a hub as well
      return text_at(object, "kind") == "ServiceAccount" &&
             name_of(object) == rbac::account_for(config_, Side::worker).name;
    };
    fleet::NameHolder holder{.cluster_id = uid_of(*system),
                             .has_reported = session_.roster.member(name_).latest.has_value(),
                             .is_enrolled_here = std::ranges::any_of(*enrolled, is_agents_account),
                             .has_agent_here = lease.has_value()};
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
      if (!session_.is_up(hub)) continue;
      const auto account = co_await Account(session_.hubs[hub], config_, Side::hub, label_).get();
      if (!account) leave_out(hub, account.error());
      if (account && !account->is_null()) holder.accounts.push_back(earlier_accounts_[hub] = *account);
    }
    co_return holder;
  }

  Task<bool> may_have_the_name() {
    const auto holder = co_await read_name_holder();
    if (!holder) {
      session_.error(name_ + ": " + holder.error().message);
      co_return false;
    }
    cluster_id_ = holder->cluster_id;
    if (replaces_ || !is_another_cluster(*holder)) co_return true;
    session_.error(fmt::format(
        "nothing was changed, as the name {0} belongs to another cluster than the one at {1}. Check its context, "
        "or choose another name. To move the name here, and end the other cluster's tokens, give --replace",
        name_, worker_.route().endpoint.str()));
    co_return false;
  }

  // A token dies with its account, renewed ones too. As in `remove`, the followed hub comes last.
  Task<bool> end_earlier_tokens() {
    std::vector<std::string> ended;
    for (const std::size_t hub : session_.hubs_ending_with(followed_ ? followed_->hub : 0)) {
      if (!earlier_accounts_.contains(hub) || fleet::is_issued_to(earlier_accounts_[hub], cluster_id_)) continue;
      Cluster& admin = session_.hubs[hub];
      auto removed = co_await Account(admin, config_, Side::hub, label_).revoke();
      if (removed) removed = co_await admin.remove(earlier_accounts_[hub]);  // one made by hand has no label
      if (removed) removed = co_await admin.remove(empty_report());
      if (!removed) {
        session_.error(admin.name() + ": " + removed.error().message + "; run this command again to finish");
        co_return false;
      }
      ended.push_back(admin.name());
    }
    if (ended.empty()) co_return true;
    tell(fmt::format("{}: the earlier tokens of {} are ended; stop the agent that had them", join(ended, ", "), name_));
    // Until then an old token would count as the new account's, and could renew itself as that.
    co_await runtime::sleep(token_cache, {});
    co_return true;
  }

  Json empty_report() const {
    return manifest(kube::leases.api_version, kube::leases.kind, config_.record.ns, hub::report_name(name_));
  }

  // A worker that has run before stays where it is, even if it has never reported.
  Task<std::optional<fleet::Followed>> choose_hub() {
    const election::Settings settings = config_.election_settings();
    const fleet::Member& member = session_.roster.member(name_);
    if (const auto own = followed_by(member, settings)) co_return own;
    if (!member.records.empty()) {
      const auto state = co_await state::StateStore(worker_.client(), config_.worker.ns).load({});
      const auto elected = state ? election::with_present_names(settings, state->memory).followed : std::nullopt;
      if (elected)
        co_return fleet::Followed{*config_.find_hub(elected->hub),
                                  elected->claim ? elected->claim->updated : std::nullopt};
    }
    co_return followed_by_most(session_.roster, name_, settings);
  }

  // An administrator may reach a hub by another address than its workers do. No credential goes to theirs.
  Task<bool> is_at_its_endpoint(std::size_t index) {
    const config::Hub& hub = config_.hubs[index];
    const Url& context = session_.hubs[index].route().endpoint;
    if (!session_.is_up(index) || (context == hub.access.route.endpoint && hub.access.login.ca.empty())) co_return true;
    kube::Access as_worker{.route = hub.access.route, .login = {.ca = {.content = hubs_[index].ca}}};
    if (!hubs_[index].tls_server_name.empty()) as_worker.route.tls_server_name = hubs_[index].tls_server_name;
    kube::Client client(as_worker, net::Peer::hub, session_.scope);
    const auto answer = co_await client.call({.path = "/api", .timeout = session_.probe_timeout()}, {});
    if (answer || answer.error().status != 0) co_return true;
    const std::string what =
        fmt::format("{} at {}: {}", hub.name, hub.access.route.endpoint.str(), answer.error().message);
    if (answer.error().fault != Fault::certificate) {
      session_.warn("cannot try the workers' way to " + what);
      co_return true;
    }
    session_.error(fmt::format("workers would not trust {}; check its endpoint and caFile, and that {} is that hub",
                               what, context.str()));
    co_return false;
  }

  // KubeSlice's mirror never updates a Cluster that it did not make itself.
  Task<bool> is_mirrored(std::size_t hub) {
    if (session_.file.hub_kind() != HubKind::kubeslice || (followed_ ? followed_->hub : 0) == hub) co_return false;
    for (const auto& [name, member] : session_.roster.members()) {
      if (const auto record = member.records.find(hub); record != member.records.end() && record->second.mirrored)
        co_return true;
    }
    const auto project = co_await session_.hubs[hub].get_or_create(manifest("v1", "Namespace", "", config_.record.ns));
    co_return at(project.value_or(Json()), "metadata", "labels").contains(marks::kubeslice_mirror_label);
  }

  // Returns what became of the record, for people.
  Task<Result<std::string>> enroll_record(std::size_t hub) {
    const auto& records = session_.roster.member(name_).records;
    const bool exists = records.contains(hub);
    const HubKind kind = session_.file.hub_kind();
    if (!exists && kind == HubKind::hive) co_return "no record until Hive relocates it";
    if (!exists && co_await is_mirrored(hub)) co_return "no record until KubeSlice's mirror copies it";
    if (exists && kind != HubKind::plain && (!records.at(hub).enrolled || records.at(hub).mirrored))
      co_return "its record is left as it is";
    if (!exists && session_.roster.member(name_).latest && followed_ && followed_->hub == hub) {
      session_.warn(
          fmt::format("{0} follows {1}, which had lost its record. If {1} was rebuilt, promote another hub before you "
                      "install these files, or {0} will follow an empty hub",
                      name_, config_.hubs[hub].name));
    }
    if (!exists) {
      Json record = manifest(config_.record.api_version, config_.record.kind, config_.record.ns, name_);
      record["metadata"]["labels"][marks::enrolled_label] = label_;
      if (kind == HubKind::kubeslice) record["spec"] = Json::object();
      const auto created = co_await session_.hubs[hub].get_or_create(record);
      if (!created) co_return fail(created.error());
      session_.roster.take_record(hub, *created);
    }
    // With no claim anywhere, a worker takes the first hub.
    const fleet::StoredRecord& record = session_.roster.member(name_).records.at(hub);
    if (!record.claim() && followed_ && (followed_->since || followed_->hub != 0)) {
      if (!followed_->since) followed_->since = election::date_after(std::nullopt, runtime::wall_time());
      const auto claim = election::claim_of(config_.election_settings().hubs[followed_->hub], followed_->since);
      std::vector<ClaimWrite> writes{{config_.record.ns, name_, record.read, claim}};
      co_await write_claims(session_, hub, followed_->hub, writes);
      if (!writes[0].outcome) co_return fail("cannot write the claim", writes[0].outcome.error());
    }
    co_return "record";
  }

  Task<Result<std::string>> issue_token(Account& account, std::string cluster, bool renews) {
    auto token = co_await account.issue_token(lifetime_);
    const auto granted = token ? kube::claims_of(*token).lifetime : std::nullopt;
    if (granted && renews)
      result_.may_be_off_for = std::min(result_.may_be_off_for.value_or(Duration::max()), *granted / 2);
    if (granted && *granted < lifetime_)
      session_.warn(fmt::format("{} grants tokens for only {}; start the agent within that time", cluster,
                                format_duration(*granted)));
    co_return token;
  }

  Task<Result<>> try_to_enroll_on(std::size_t hub) {
    Cluster& admin = session_.hubs[hub];
    Account account(admin, config_, Side::hub, label_);
    const auto discovery = co_await create_account(account, admin, Side::hub, config_.hubs[hub].renew);
    if (!discovery) co_return fail(discovery.error());
    if (result_.hubs.empty()) warn_of_shared(*discovery);
    const auto record = co_await enroll_record(hub);
    if (!record) co_return fail(record.error());
    const auto report = co_await admin.get_or_create(empty_report());
    if (!report) co_return fail(report.error());
    const auto token = co_await issue_token(account, admin.name(), config_.hubs[hub].renew);
    if (!token) co_return fail(token.error());
    hubs_[hub].token = *token;
    result_.hubs.push_back(admin.name());
    tell(fmt::format("{}: account, roles, report, {}", admin.name(), *record));
    co_return Result<>();
  }

  Task<> enroll_on(std::size_t hub) {
    const std::string remedy = std::string("run this command again when it is back, and install the new files") +
                               (replaces_ ? "; until then the earlier tokens work there" : "");
    if (!session_.is_up(hub))
      co_return session_.warn(name_ + " was not enrolled on " + config_.hubs[hub].name + "; " + remedy);
    const auto enrolled = co_await try_to_enroll_on(hub);
    if (!enrolled) session_.cannot_use(session_.hubs[hub], enrolled.error(), is_outage(enrolled.error()) ? remedy : "");
  }

  // Returns the kinds that it discovered first: a role for a guessed name could replace one that works.
  Task<Result<rbac::Discovery>> create_account(Account& account, Cluster& cluster, Side side, bool renews) {
    rbac::Discovery discovery;
    std::vector<std::string> unserved;
    for (const rbac::Kind& kind : rbac::kinds_needed(config_, side)) {
      const auto known = co_await cluster.discover(kind.first, kind.second);
      if (!known && known.error().fault != Fault::not_served) co_return fail(known.error());
      if (!known) unserved.push_back(kind.second);
      discovery.emplace(kind, known);
    }
    if (!unserved.empty())
      session_.warn(cluster.name() + " does not serve " + join(unserved, ", ") +
                    "; install the CRDs, and run this command again");
    const auto created =
        co_await account.create(grants_for(session_.file, needs_, side, discovery, renews), cluster_id_);
    co_return created.map([&] { return discovery; });
  }

  void warn_of_shared(const rbac::Discovery& discovery) {
    if (session_.file.hub_kind() == HubKind::hive &&
        rbac::opens_all_secrets(config_, grants_for(session_.file, config_, Side::hub, discovery, false)))
      session_.warn(rbac::open_secrets_warning(config_));
    const std::vector<std::string> shared = shared_by_all(session_.file, discovery);
    if (shared.empty()) return;
    const bool has_a_choice = session_.file.hub_kind() == HubKind::plain;
    session_.warn("every worker can reach all " + join(shared, ", ") +
                  (has_a_choice ? "; to keep sources private, put ${worker} in their namespace" : ""));
  }

  Task<Result<>> enroll_on_worker() {
    Account account(worker_, config_, Side::worker, label_);
    const auto created = co_await create_account(account, worker_, Side::worker, config_.worker.renew);
    if (!created) co_return fail(created.error());
    const auto token = co_await issue_token(account, name_, config_.worker.renew);
    if (!token) co_return fail(token.error());
    const kube::Credentials& admin = worker_.client().credentials();
    worker_access_ = {.endpoint = admin.route().endpoint.str(),
                      .ca = ca_of(admin.access()).value_or(""),
                      .token = *token,
                      .tls_server_name = admin.route().tls_server_name};
    tell(name_ + ": account and roles");
    co_return Result<>();
  }

  Result<> write_files() {
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
      std::error_code error;  // a token that is not handed on may be the replaced cluster's
      if (hubs_[hub].token.empty()) std::filesystem::remove(folder_ / fleet::token_file(config_.hubs[hub].name), error);
      if (error) return fail("cannot remove the earlier token of " + config_.hubs[hub].name + ": " + error.message());
    }
    auto written = write_folder(folder_, files_for(session_.file, config_, hubs_, worker_access_));
    if (!written) return fail(written.error());
    result_.files = std::move(*written);
    tell(fmt::format("{} is enrolled{}. Its files, which hold credentials, are in {}", name_,
                     result_.follows ? ", to follow " + *result_.follows : "", folder_.string()));
    if (const auto& grace = result_.may_be_off_for) {
      tell(
          fmt::format("  By the tokens that it was given, it may be off or cut off for {}; after that, enroll it again",
                      *grace >= 48h ? counted(*grace / 24h, "day") : format_duration(*grace)));
    }
    tell("  systemd: install them in /etc/hubtether, for the group hubtether to read, and start the service");
    tell(fmt::format("  Helm:    install the chart in the namespace {} with --values {}", config_.worker.ns,
                     (folder_ / fleet::values_file).string()));
    return {};
  }

  FleetSession& session_;
  const config::Config& config_;
  const std::string name_, label_;
  const std::filesystem::path folder_;
  Duration lifetime_;
  bool replaces_;
  config::Config needs_;  // with the Secrets that its sets map
  std::string cluster_id_;
  std::map<std::size_t, Json> earlier_accounts_;  // by hub
  Cluster worker_;
  std::optional<fleet::Followed> followed_;
  std::vector<rules::HubAccess> hubs_;
  rules::HubAccess worker_access_;
  Enrolled result_;
};

}  // namespace

Task<Result<Enrolled>> enroll(FleetSession& session, const config::Config& worker, EnrollOptions options) {
  const std::string& name = worker.record.name;
  if (worker.find_hub(name)) co_return fail(name + " is a hub's name; give the worker another");
  const auto access = session.contexts.access_to(name);
  if (!access) co_return fail(access.error());
  co_return co_await Enrollment(session, worker, *access, options).run();
}

}  // namespace hubtether::admin
