#include "hubtether/daemon/agent.h"

#include "hubtether/core/planted.h"
#include "hubtether/daemon/file_publisher.h"
#include "hubtether/daemon/fitness.h"
#include "hubtether/daemon/hub_registry.h"
#include "hubtether/daemon/leader_session.h"
#include "hubtether/daemon/reports.h"
#include "hubtether/daemon/token_keeper.h"
#include "hubtether/kube/lease.h"

namespace hubtether::daemon {
namespace {

// Ignores `listen` and `log`, which the process applies without the agent.
bool differ_for_agent(config::Config before, const config::Config& after) {
  std::tie(before.listen, before.log_level, before.log_format) =
      std::tie(after.listen, after.log_level, after.log_format);
  return before != after;
}

}  // namespace

class Agent::Impl {
 public:
  Impl(config::Config config, net::Dialer dial, std::function<void()> changed)
      : config_(std::move(config)), dial_(std::move(dial)), changed_(std::move(changed)) {}

  Task<> run() {
    configure_hubs();
    while (!stopping_) co_await compete();
    co_await scope_.close();
  }

  void stop() {
    stopping_ = true;
    if (reports_ && lease_->clock().holds(runtime::now())) reports_->sign_off();
    resign_.request_stop();
    end_session_.request_stop();
  }

  void reconfigure(config::Config next) {
    const config::Config before = std::exchange(config_, std::move(next));
    if (!differ_for_agent(before, config_)) return;
    if (before.worker.access != config_.worker.access || before.worker.ns != config_.worker.ns) resign_.request_stop();
    end_session_.request_stop();
    configure_hubs();
    if (tokens_) tokens_->configure(config_, hubs_.credentials());
  }

  void close_spare_connections() {
    if (worker_) worker_->transport().close_spare_connections();
    if (session_) session_->close_spare_connections();
  }

  Status status() {
    Status status;
    if (session_ && lease_->clock().holds(runtime::now())) {
      status = session_status();
      status.leader = true;
      status.holder = lease_->clock().identity();
    } else if (lease_ && lease_->clock().another_is_renewing(runtime::now())) {
      status = from_note(lease_->holder_note()).value_or(Status{.reason = "another instance holds the Lease"});
      status.holder = lease_->clock().holder();
    } else {
      status.reason = "waiting for the Lease" + (lease_problem_.empty() ? "" : ": " + lease_problem_);
    }
    status.worker_credential = worker_credential();
    return status;
  }

  Counters counters;
  std::string config_error;
  Fitness fitness;

 private:
  // Without a kubeconfig it is a pod's token, which the kubelet renews.
  CredentialStatus worker_credential() {
    if (!worker_) return {};
    return status_of(worker_->credentials(), config_.worker.renew || config_.worker.access->kubeconfig.empty());
  }

  Status session_status() {
    Status status = session_->status();
    status.config_error = config_error;
    status.worker_credential = worker_credential();
    for (std::size_t hub = 0; reports_ && hub < status.hubs.size(); ++hub)
      status.hubs[hub].report_error = reports_->error(hub);
    return status;
  }

  // Lasts until the agent stops or the `worker` section changes.
  Task<> compete() {
    resign_ = {};
    Scope scope(scope_);
    worker_.emplace(*config_.worker.access, net::Peer::worker, scope, dial_);
    const std::string ns = config_.worker.ns;
    tokens_.emplace(*worker_, ns, dial_, scope);
    tokens_->configure(config_, hubs_.credentials());
    co_await tokens_->wait_for_stored(resign_.get_token());
    lease_.emplace(*worker_, ns,
                   kube::Lease::Callbacks{.note = [this] { return session_ ? to_note(session_status()) : ""; },
                                          .changed = [this] { on_lease_changed(); }},
                   scope);
    scope.spawn(fitness.answer([this, ns, stop = scope.token()] { return check_fitness(ns, stop); }, scope.token()));
    while (co_await lease_->acquire(resign_.get_token())) co_await lead(scope);
    co_await lease_->release();
    co_await scope.close();
    lease_.reset();
    tokens_.reset();
    worker_.reset();
  }

  Task<Result<>> check_fitness(std::string ns, Stop stop) {
    for (const auto& [name, credentials] : hubs_.credentials()) {
      if (const auto read = credentials->refresh_files(); !read) co_return fail(name, read.error());
    }
    if (const auto usable = co_await check_worker(*worker_, std::move(ns), std::move(stop)); !usable) co_return usable;
    const Status now = status();
    co_return now.holder ? Result<>() : fail(now.reason);
  }

  Task<> lead(Scope& parent) {
    log::info("holding the Lease as " + lease_->clock().identity());
    Scope renewing(parent);
    renewing.spawn(keep_lease(renewing.token()));
    hubs_.forget_readings();
    tokens_->set_leading(true);
    for (lease_kept_ = true; lease_kept_ && !resign_.stop_requested();) co_await run_session(parent);
    tokens_->set_leading(false);
    co_await renewing.close();
    if (!resign_.stop_requested()) log::warn("lost the Lease; writing nothing more");
    on_status_changed();
  }

  Task<> keep_lease(Stop stop) {
    co_await lease_->keep(std::move(stop));
    if (is_planted(Plant::lease)) co_return;
    lease_kept_ = false;
    end_session_.request_stop();
  }

  // A restart, a handover and a reload are one code path: each session begins from the stored state.
  Task<> run_session(Scope& parent) {
    const std::vector<config::Hub> configured = config_.hubs;
    std::vector<LeaderSession::Hub> hubs;
    for (hub::Reading& reading : hubs_.readings_for(config_, runtime::now())) {
      const auto& credentials = hubs_.credentials().at(configured[hubs.size()].name);
      hubs.push_back({std::make_unique<kube::Client>(credentials, net::Peer::hub, dial_), std::move(reading)});
    }
    end_session_ = {};
    const LeaderSession::Callbacks callbacks{[this] { on_status_changed(); }, [this] { on_answered(); },
                                             [this] { on_apps_changed(); }};
    session_.emplace(config_, std::move(hubs), *worker_, *lease_, counters, callbacks, parent);
    session_->set_lease(lease_->clock().write_until());
    if (config_.report)
      reports_.emplace(config_, hubs_.credentials(), dial_, [this] { return session_status(); }, parent);
    co_await session_->run(end_session_.get_token());
    if (reports_) co_await reports_->close();
    reports_.reset();
    if (const auto asked_at = session_->first_asked_at()) hubs_.note_asked(*asked_at);
    for (std::size_t hub = 0; hub < configured.size(); ++hub) {
      hubs_.keep_reading(configured[hub], session_->latest_reading(hub));
    }
    session_.reset();
  }

  void on_lease_changed() {
    if (lease_problem_.empty() && !lease_->problem().empty()) log::warn("the Lease: " + lease_->problem());
    lease_problem_ = lease_->problem();
    session_ ? session_->set_lease(lease_->clock().write_until()) : on_status_changed();
  }

  void on_status_changed() {
    if (session_) lease_->renew_soon();
    if (reports_) reports_->changed();
    status_changed_.notify();
    changed_();
  }

  void on_answered() {
    if (reports_) reports_->changed();
  }

  void on_apps_changed() {
    if (reports_) reports_->apps_changed();
  }

  void configure_hubs() {
    hubs_.configure(config_.hubs);
    publisher_.emplace(scope_);
    if (config_.publish_files.empty()) return;
    FilePublication publication{config_.publish_files, config_.election.timeout, hubs_.credentials()};
    publisher_->spawn(
        publish_files(std::move(publication), [this] { return status(); }, status_changed_, publisher_->token()));
  }

  config::Config config_;
  net::Dialer dial_;
  std::function<void()> changed_;
  Signal status_changed_;

  Scope scope_;
  HubRegistry hubs_{scope_};
  std::optional<Scope> publisher_;

  std::optional<kube::Client> worker_;
  std::optional<TokenKeeper> tokens_;
  std::optional<kube::Lease> lease_;
  std::string lease_problem_;
  std::optional<LeaderSession> session_;
  std::optional<Reports> reports_;
  std::stop_source resign_, end_session_;
  bool stopping_ = false, lease_kept_ = false;
};

Agent::Agent(config::Config config, net::Dialer dial, std::function<void()> changed)
    : impl_(std::make_unique<Impl>(std::move(config), std::move(dial), std::move(changed))) {}
Agent::~Agent() = default;

Task<> Agent::run() { return impl_->run(); }
void Agent::stop() { impl_->stop(); }
void Agent::reconfigure(config::Config config) { impl_->reconfigure(std::move(config)); }
void Agent::set_config_error(std::string error) { impl_->config_error = std::move(error); }
void Agent::close_spare_connections() { impl_->close_spare_connections(); }
Status Agent::status() { return impl_->status(); }
Task<std::optional<std::string>> Agent::unfit_reason(Stop stop) { return impl_->fitness.ask(std::move(stop)); }
const Counters& Agent::counters() const { return impl_->counters; }

}  // namespace hubtether::daemon
