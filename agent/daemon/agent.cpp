#include "hubtether/daemon/agent.h"

#include "hubtether/core/planted.h"
#include "hubtether/daemon/file_publisher.h"
#include "hubtether/daemon/fitness.h"
#include "hubtether/daemon/hub_registry.h"
#include "hubtether/daemon/leader_session.h"
#include "hubtether/daemon/reports.h"
#include "hubtether/daemon/token_keeper.h"
#include "hubtether/daemon/updater.h"
#include "hubtether/kube/lease.h"

namespace hubtether::daemon {
namespace {

// The process applies `listen` and `log`. New tokens and CAs go into the running session, so they leave no gap in sync.
config::Config as_a_session_sees(config::Config config) {
  const config::Config blank;
  std::tie(config.listen, config.log_level, config.log_format) =
      std::tie(blank.listen, blank.log_level, blank.log_format);
  if (config.updates) config.updates = config::Updates();
  for (config::Hub& hub : config.hubs) hub.access = hub.access.without_login();
  return config;
}

std::string address_of(const config::Config& config) { return update_address(config.record.ns, config.record.name); }

}  // namespace

class Agent::Impl {
 public:
  Impl(config::Config config, net::Dialer dial, std::function<void()> changed)
      : installed_(std::move(config)), config_(installed_), dial_(std::move(dial)), changed_(std::move(changed)) {}

  Task<> run() {
    configure_hubs();
    while (!stopping_) co_await compete();
    co_await scope_.close();
  }

  void stop() {
    stopping_ = true;
    if (reports_ && lease_->clock().holds(runtime::now())) reports_->sign_off();
    resign_.request_stop();
    end_session();
  }

  void reconfigure(config::Config next) {
    const config::Config before = std::exchange(installed_, std::move(next));
    put_in_force();
    const bool needs_another_keeper =
        updates_ ? address_of(before) != address_of(installed_) : config_.updates.has_value();
    if (before.worker.access != installed_.worker.access || before.worker.ns != installed_.worker.ns ||
        needs_another_keeper) {
      resign_.request_stop();
      end_session();
    }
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
    } else if (!load_error_.empty()) {
      status.reason = load_error_;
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
  // The installed config, with the kept update.
  void put_in_force() {
    auto next = config::with_update(installed_, kept_);
    kept_error_ =
        next ? "" : "it is stored, but does not fit the config, so this worker pauses: " + next.error().message;
    if (!next) (next = installed_)->paused = true;  // the installed rules may be far behind
    const config::Config before = std::exchange(config_, std::move(*next));
    if (before == config_) return;
    if (as_a_session_sees(before) != as_a_session_sees(config_)) end_session();
    configure_hubs();
    if (tokens_) tokens_->configure(config_);
    if (!config_.updates || before.updates == config_.updates) return;
    log::info("the config in force is " + config_.updates->status().origin());
    on_status_changed();
  }

  // The updater must not see the config of the next one.
  void end_session() {
    end_session_.request_stop();
    if (updater_) updater_->stop();
  }

  std::optional<UpdateStatus> update_status() const {
    if (!config_.updates) return std::nullopt;
    UpdateStatus status = config_.updates->status();
    if (!kept_error_.empty())
      std::tie(status.refused_serial, status.refusal) = std::tie(kept_.update.serial, kept_error_);
    if (updater_ && !updater_->refusal().why.empty())
      std::tie(status.refused_serial, status.refusal) = std::tie(updater_->refusal().serial, updater_->refusal().why);
    return status;
  }

  // Without a kubeconfig it is a pod's token, which the kubelet renews.
  CredentialStatus worker_credential() {
    if (!worker_) return {};
    return status_of(worker_->credentials(), config_.worker.renew || config_.worker.access->kubeconfig.empty());
  }

  Status session_status() {
    Status status = session_->status();
    status.config_error = config_error;
    status.updates = update_status();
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
    if (config_.may_be_updated()) start_keeping_updates(scope);
    co_await load_update();
    tokens_.emplace(*worker_, ns, hubs_, scope);
    tokens_->configure(config_);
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
    updates_.reset();
    worker_.reset();
  }

  void start_keeping_updates(Scope& scope) {
    UpdateKeeper::Callbacks callbacks{.holds_lease = [this] { return lease_ && lease_->clock().holds(runtime::now()); },
                                      .changed =
                                          [this](const KeptUpdate& kept) {
                                            kept_ = kept;
                                            put_in_force();
                                          }};
    updates_.emplace(*worker_, config_.worker.ns, address_of(installed_), kept_, std::move(callbacks), scope);
  }

  // Nothing runs on a config with a key until it is known that no update has replaced it.
  Task<> load_update() {
    while (updates_ && !resign_.stop_requested()) {
      const auto loaded = co_await updates_->load(resign_.get_token());
      if (loaded || !installed_.updates || resign_.stop_requested()) break;
      if (load_error_.empty()) log::warn(loaded.error().message);
      load_error_ = loaded.error().message;
      co_await runtime::sleep(1s, resign_.get_token());
    }
    load_error_.clear();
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
    lease_kept_ = true;
    co_await load_update();  // the holder before may have taken one that the watch has yet to show
    hubs_.forget_readings();
    tokens_->set_leading(true);
    while (lease_kept_ && !resign_.stop_requested()) co_await run_session(parent);
    tokens_->set_leading(false);
    hubs_.disconnect();
    co_await renewing.close();
    if (!resign_.stop_requested()) log::warn("lost the Lease; writing nothing more");
    on_status_changed();
  }

  Task<> keep_lease(Stop stop) {
    co_await lease_->keep(std::move(stop));
    if (is_planted(Plant::lease)) co_return;
    lease_kept_ = false;
    end_session();
  }

  // A restart, a handover and a reload are one code path: each session begins from the stored state.
  Task<> run_session(Scope& parent) {
    const std::vector<config::Hub> configured = config_.hubs;
    std::vector<LeaderSession::Hub> hubs;
    for (hub::Reading& reading : hubs_.readings_for(config_, runtime::now())) {
      hubs.push_back({hubs_.client(configured[hubs.size()].name), std::move(reading)});
    }
    end_session_ = {};
    const LeaderSession::Callbacks callbacks{[this] { on_status_changed(); }, [this] { on_answered(); },
                                             [this] { on_apps_changed(); }};
    session_.emplace(config_, std::move(hubs), *worker_, *lease_, counters, callbacks, parent);
    session_->set_lease(lease_->clock().write_until());
    if (config_.report) reports_.emplace(config_, hubs_, [this] { return session_status(); }, parent);
    if (config_.updates) {
      updater_.emplace(
          Updater::Parts{installed_, config_, hubs_, *session_, *updates_, *worker_, dial_}, [this] { show_status(); },
          parent);
    }
    co_await session_->run(end_session_.get_token());
    if (updater_) co_await updater_->close();
    updater_.reset();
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
    if (updater_) updater_->look_again();
    show_status();
  }

  void show_status() {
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

  config::Config installed_, config_;  // as the file has it, and in force
  KeptUpdate kept_;
  std::string kept_error_, load_error_;
  net::Dialer dial_;
  std::function<void()> changed_;
  Signal status_changed_;

  Scope scope_;
  HubRegistry hubs_{dial_, scope_};
  std::optional<Scope> publisher_;

  std::optional<kube::Client> worker_;
  std::optional<UpdateKeeper> updates_;
  std::optional<TokenKeeper> tokens_;
  std::optional<kube::Lease> lease_;
  std::string lease_problem_;
  std::optional<LeaderSession> session_;
  std::optional<Reports> reports_;
  std::optional<Updater> updater_;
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
