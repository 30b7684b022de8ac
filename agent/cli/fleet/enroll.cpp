// `fleet enroll`: all that one worker needs on the hubs, on itself and on disk. Every step can be repeated.
#include <fmt/core.h>

#include <set>

#include "../output.h"
#include "../rbac.h"
#include "account.h"
#include "hubtether/core/marks.h"
#include "hubtether/fleet/claims.h"
#include "hubtether/fleet/worker_files.h"
#include "hubtether/state/store.h"
#include "session.h"
#include "worker_folder.h"

namespace hubtether::cli {
namespace {

using fleet::HubKind;
using rules::Side;

class Enrollment {
 public:
  Enrollment(FleetSession& session, const config::Config& config, const kube::Access& worker, Duration lifetime)
      : session_(session),
        config_(config),
        name_(config.record.name),
        label_(session.file.enrollment_of(name_)),
        folder_(session.options.out),
        lifetime_(lifetime),
        worker_(name_, worker, net::Peer::worker, session.scope) {}

  // Nothing is written to a cluster until all that can be checked has been.
  Task<int> run() {
    if (const auto usable = claim_folder(folder_, name_).and_then([this] { return read_authorities(); }); !usable)
      co_return complain(misuse, usable.error().message);
    if (!co_await is_the_right_worker() || !co_await session_.read_hubs(FleetSession::Reading::reports_and_records))
      co_return conclude();
    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) {
      if (!co_await is_at_its_endpoint(hub)) co_return std::max(conclude(), misuse);
    }
    if (session_.file.hub_kind() == HubKind::hive && session_.roster.member(name_).records.empty()) {
      session_.error(fmt::format("no hub has the ClusterDeployment {}/{}; install or adopt the cluster with Hive first",
                                 config_.record.ns, name_));
      co_return conclude();
    }
    followed_ = co_await choose_hub();

    for (std::size_t hub = 0; hub < hubs_.size(); ++hub) co_await enroll_on(hub);
    if (const auto enrolled = co_await enroll_on_worker(); !enrolled) {
      session_.error(name_ + ": " + enrolled.error().message);
    } else if (enrolled_hubs_.empty()) {
      session_.error(name_ + " is enrolled on no hub");
    } else if (const auto written = write_files(); !written) {
      session_.error(written.error().message);
    }
    co_return conclude();
  }

 private:
  void tell(const std::string& line) const {
    if (!session_.options.json()) print_line(line);
  }

  int conclude() const {
    return session_.conclude({{"worker", name_},
                              {"hubs", enrolled_hubs_},
                              {"follows", followed_ ? Json(config_.hubs[followed_->hub].name) : Json()},
                              {"files", files_}});
  }

  Result<> read_authorities() {
    for (std::size_t index = 0; index < config_.hubs.size(); ++index) {
      const config::Hub& hub = config_.hubs[index];
      const auto ca = session_.ca_for_workers(index);
      if (!ca) return fail(hub.name, ca.error());
      if (ca->empty())
        return fail("there is no CA certificate to give the worker for " + hub.name +
                    "; set its caFile in the fleet file");
      const kube::Route& admin = session_.hubs[index].client().credentials().route();
      const bool needs_name = hub.access.route.tls_server_name.empty() && admin.endpoint == hub.access.route.endpoint;
      hubs_.push_back({.ca = *ca,
                       .token = earlier_token(folder_, hub.name),
                       .tls_server_name = needs_name ? admin.tls_server_name : ""});
    }
    return {};
  }

  Task<bool> is_the_right_worker() {
    co_await worker_.probe(config_.worker.ns, kube::patient_timeout);
    Account account(worker_, config_, Side::worker, label_);
    const auto unclaimed = co_await account.check_unclaimed();
    if (!unclaimed) session_.error(name_ + ": " + unclaimed.error().message + "; check its context");
    for (Admin& hub : session_.hubs) {
      if (hub.client().credentials().route().endpoint == worker_.client().credentials().route().endpoint)
        session_.warn("the context of " + name_ + " leads to " + hub.name() +
                      ", so that cluster is both a hub and a worker");
    }
    co_return unclaimed.has_value();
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
    const Url& context = session_.hubs[index].client().credentials().route().endpoint;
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
    if (!project) co_return false;
    co_return at(*project, "metadata", "labels").contains(marks::kubeslice_mirror_label);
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
      const auto written = co_await session_.hubs[hub].write_claim(session_.record_of(name_), record.read, claim,
                                                                   hubs_[followed_->hub].ca);
      if (!written) co_return fail("cannot write the claim", written.error());
    }
    co_return "record";
  }

  Task<Result<std::string>> issue_token(Account& account, std::string cluster) {
    auto token = co_await account.issue_token(lifetime_);
    const auto granted = token ? kube::claims_of(*token).lifetime : std::nullopt;
    if (granted && *granted < lifetime_)
      session_.warn(fmt::format("{} grants tokens for only {}; start the agent within that time", cluster,
                                format_duration(*granted)));
    co_return token;
  }

  Task<Result<>> try_to_enroll_on(std::size_t hub) {
    Admin& admin = session_.hubs[hub];
    Account account(admin, config_, Side::hub, label_);
    if (auto known = co_await discover_kinds(admin, Side::hub); !known) co_return known;
    const auto grants = co_await grants_for(config_, Side::hub, admin, config_.hubs[hub].renew);
    if (auto created = co_await account.create(grants); !created) co_return created;
    if (enrolled_hubs_.empty()) co_await warn_of_shared(grants, admin);
    const auto record = co_await enroll_record(hub);
    if (!record) co_return fail(record.error());
    const auto report = co_await admin.get_or_create(
        manifest(kube::leases.api_version, kube::leases.kind, config_.record.ns, hub::report_name(name_)));
    if (!report) co_return fail(report.error());
    const auto token = co_await issue_token(account, admin.name());
    if (!token) co_return fail(token.error());
    hubs_[hub].token = *token;
    enrolled_hubs_.push_back(admin.name());
    tell(fmt::format("{}: account, roles, report, {}", admin.name(), *record));
    co_return Result<>();
  }

  Task<> enroll_on(std::size_t hub) {
    const std::string remedy = "run this command again when it is back, and install the new files";
    if (!session_.is_up(hub))
      co_return session_.warn(name_ + " was not enrolled on " + config_.hubs[hub].name + "; " + remedy);
    const auto enrolled = co_await try_to_enroll_on(hub);
    if (!enrolled) session_.cannot_use(session_.hubs[hub], enrolled.error(), is_outage(enrolled.error()) ? remedy : "");
  }

  // The client keeps the answers. A role for a guessed name could replace one that works.
  Task<Result<>> discover_kinds(Admin& cluster, Side side) {
    std::vector<std::string> unserved;
    for (const auto& [api_version, kind] : kinds_needed(config_, side)) {
      const auto known = co_await cluster.discover(api_version, kind);
      if (!known && known.error().fault != Fault::not_served) co_return fail(known.error());
      if (!known) unserved.push_back(kind);
    }
    if (!unserved.empty())
      session_.warn(cluster.name() + " does not serve " + join(unserved, ", ") +
                    "; install the CRDs, and run this command again");
    co_return Result<>();
  }

  Task<std::vector<Grant>> grants_for(const config::Config& config, Side side, Admin& cluster, bool renews) {
    const auto renewing = renews ? std::optional(account_for(config, side)) : std::nullopt;
    auto grants = co_await grants_needed(config, side, &cluster.client(), renewing);
    const bool publishes = !config.publish_secrets.empty() || !config.publish_files.empty();
    if (side == Side::hub && publishes && session_.file.hub_kind() == HubKind::kubeslice)
      std::ranges::move(stock_worker_grants(config.record.ns), std::back_inserter(grants));
    co_return grants;
  }

  // RBAC knows names and namespaces, and no label selectors.
  Task<> warn_of_shared(const std::vector<Grant>& grants, Admin& hub) {
    const auto another = session_.file.config_for(name_ == "x" ? "y" : "x");
    if (!another) co_return;
    std::set<std::string> shared;
    for (const Grant& theirs : co_await grants_for(*another, Side::hub, hub, false)) {
      const auto is_ours = [&](const Grant& ours) { return ours.str() == theirs.str(); };
      if (theirs.subresource.empty() && std::ranges::any_of(grants, is_ours)) shared.insert(theirs.str());
    }
    if (shared.empty()) co_return;
    const bool has_a_choice = session_.file.hub_kind() == HubKind::plain;
    session_.warn("every worker can reach all " + join({shared.begin(), shared.end()}, ", ") +
                  (has_a_choice ? "; to keep sources private, put ${worker} in their namespace" : ""));
  }

  Task<Result<>> enroll_on_worker() {
    Account account(worker_, config_, Side::worker, label_);
    if (auto known = co_await discover_kinds(worker_, Side::worker); !known) co_return known;
    const auto grants = co_await grants_for(config_, Side::worker, worker_, config_.worker.renew);
    if (auto created = co_await account.create(grants); !created) co_return created;
    const auto token = co_await issue_token(account, name_);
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
    auto written = write_folder(folder_, files_for(session_.file, config_, hubs_, worker_access_));
    if (!written) return fail(written.error());
    files_ = std::move(*written);
    tell(fmt::format("{} is enrolled{}. Its files, which hold credentials, are in {}", name_,
                     followed_ ? ", to follow " + config_.hubs[followed_->hub].name : "", folder_.string()));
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
  Admin worker_;
  std::optional<fleet::Followed> followed_;
  std::vector<rules::HubAccess> hubs_;
  rules::HubAccess worker_access_;
  std::vector<std::string> enrolled_hubs_, files_;
};

}  // namespace

Task<int> fleet_enroll(FleetSession& session) {
  const Options& options = session.options;
  const auto config = session.file.config_for(options.worker);
  if (!config) co_return complain(misuse, config.error().message);
  if (config->find_hub(options.worker))
    co_return complain(misuse, options.worker + " is a hub's name; give the worker another");
  const auto lifetime = parse_duration(options.token_lifetime);
  if (!lifetime || *lifetime < 10min || *lifetime > 24h * 3650)
    co_return complain(misuse, "--token-lifetime: expected a duration from 10m to 87600h");
  const auto worker = admin_access(options, options.worker);
  if (!worker) co_return complain(misuse, worker.error().message);
  Enrollment enrollment(session, *config, *worker, std::chrono::floor<std::chrono::seconds>(*lifetime));
  co_return co_await enrollment.run();
}

}  // namespace hubtether::cli
