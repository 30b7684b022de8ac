// The process: signals, the HTTP port, reloads, and the Lease that decides when a Term runs.
#include "hubtether/daemon/daemon.h"

#include <malloc.h>

#include <csignal>

#include "hubtether/daemon/file_publisher.h"
#include "hubtether/daemon/systemd.h"
#include "hubtether/daemon/term.h"
#include "hubtether/kube/lease.h"
#include "hubtether/net/http_server.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_note_size = std::size_t{32} << 10;

// The config file and the kubeconfigs that it names, since they hold endpoints.
std::vector<FileStamp> stamps_of(const std::string& path, const config::Config& config) {
  std::vector<FileStamp> stamps{stamp_of(path)};
  for (const config::Hub& hub : config.hubs) stamps.push_back(stamp_of(hub.access.kubeconfig));
  stamps.push_back(stamp_of(config.worker.access->kubeconfig));
  return stamps;
}

bool needs_new_term(config::Config before, const config::Config& after) {
  std::tie(before.listen, before.log_level, before.log_format) =
      std::tie(after.listen, after.log_level, after.log_format);
  return before != after;
}

class Daemon {
 public:
  Daemon(config::Config config, std::string path) : config_(std::move(config)), path_(std::move(path)) {}

  Task<int> run() {
    log::configure(config_.log_level, config_.log_format);
    if (const auto listening = listen(config_.listen); !listening) {
      log::error(listening.error().message);
      co_return 1;
    }
    scope_.spawn(net::watch_signals([this](int number) { number == SIGHUP ? reload(true) : quit(); }, scope_.token()));
    scope_.spawn(keep_house());
    start_file_publisher();
    co_await net::yield();  // so that a signal which follows READY=1 finds its handler
    co_await net::yield();
    log::info("hubtether " HUBTETHER_VERSION " is listening on " + config_.listen.str());
    notify_systemd("READY=1");
    while (!quitting_) co_await take_part();
    co_await scope_.close();
    log::info("stopped");
    co_return 0;
  }

 private:
  // Lasts until the process ends or the `worker` section changes.
  Task<> take_part() {
    leave_ = {};
    net::Scope scope(scope_);
    kube::Client worker(*config_.worker.access, kube::Client::Role::worker, scope);
    kube::Lease lease(worker, config_.worker.ns, {[this] { return note(); }, [this] { on_lease(); }}, scope);
    std::tie(worker_, lease_) = std::pair(&worker, &lease);
    while (co_await lease.acquire(leave_.get_token())) co_await lead(scope);
    co_await lease.release();
    co_await scope.close();
    std::tie(worker_, lease_) = std::pair(nullptr, nullptr);
  }

  Task<> lead(net::Scope& parent) {
    log::info("holding the Lease as " + lease_->clock().identity());
    net::Scope renewing(parent);
    renewing.spawn(keep_lease(renewing.token()));
    for (lease_kept_ = true; lease_kept_ && !leave_.stop_requested();) {
      end_term_ = {};
      term_.emplace(config_, *worker_, lease_->clock(), counters_, [this] { on_change(); }, parent);
      co_await term_->run(end_term_.get_token());
      term_.reset();
    }
    co_await renewing.close();
    if (!leave_.stop_requested()) log::warn("lost the Lease; writing nothing more");
    on_change();
  }

  Task<> keep_lease(Stop stop) {
    co_await lease_->keep(stop);
    lease_kept_ = false;
    end_term_.request_stop();
  }

  void quit() {
    notify_systemd("STOPPING=1");
    quitting_ = true;
    leave_.request_stop();
    end_term_.request_stop();
  }

  void on_lease() {
    if (term_) term_->lease_moved();
    if (lease_ != nullptr && std::exchange(lease_problem_, lease_->problem()).empty() && !lease_problem_.empty()) {
      log::warn("the Lease: " + lease_problem_);
    }
    if (!term_) on_change();
  }

  void on_change() {
    if (term_) lease_->renew_soon();
    changed_.notify();
    summary_stale_ = true;
  }

  bool leads() const { return term_ && lease_->clock().holds(Clock::now()); }

  Json status() {
    Json status;
    if (leads()) {
      status = term_->status();
      status["holder"] = lease_->clock().identity();
    } else if (lease_ != nullptr && lease_->clock().another_is_renewing(Clock::now())) {
      status = searching_status("another instance holds the Lease");
      if (const auto noted = parse_json(lease_->holder_note()); noted && noted->is_object()) status.update(*noted);
      status["holder"] = lease_->clock().holder();
    } else {
      status = searching_status(lease_problem_.empty() ? "waiting for the Lease"
                                                       : "waiting for the Lease: " + lease_problem_);
      status["holder"] = nullptr;
    }
    status["leader"] = leads();
    status["version"] = HUBTETHER_VERSION;
    status["configError"] = config_error_.empty() ? Json() : Json(config_error_);
    return status;
  }

  // Every other instance receives this with each renewal, so it stays small.
  std::string note() {
    if (!term_) return "";
    Json status = term_->status();
    if (std::string whole = dump(status); whole.size() <= max_note_size) return whole;
    for (Json& rule : status["sync"]) rule["problems"] = Json::array();
    return dump(status);
  }

  net::Reply route(std::string_view path) {
    if (path == "/healthz") return {200, "ok\n"};
    if (path == "/status") return {200, dump(status(), 2) + "\n", "application/json"};
    if (path == "/metrics") return {200, metrics_text(status(), counters_), "text/plain; version=0.0.4; charset=utf-8"};
    if (path != "/readyz") return {404, "the routes are /healthz, /readyz, /status and /metrics\n"};
    const auto reason = unready_reason(status());
    return reason ? net::Reply{503, printable(*reason) + "\n"} : net::Reply{200, "ok\n"};
  }

  Result<> listen(const HostPort& address) {
    // Closed first only if the new address needs the old one's port.
    if (address.port == config_.listen.port) server_.reset();
    auto server = std::make_unique<net::Scope>(scope_);
    auto serving = net::serve(address, [this](std::string_view path) { return route(path); }, *server);
    if (serving) server_ = std::move(server);
    if (!server_ && address != config_.listen) listen(config_.listen);
    return serving;
  }

  void start_file_publisher() {
    publisher_.emplace(scope_);
    if (config_.publish_files.empty()) return;
    const auto followed = [this] {
      const Json now = status();
      return text_at(now, "phase") == "Following" ? text_at(now, "active") : "";
    };
    publisher_->spawn(publish_files(config_, followed, changed_, publisher_->token()));
  }

  Result<> adopt(config::Config next) {
    if (const auto access = next.worker_access(); !access) return fail(access.error());
    if (next.listen != config_.listen) {
      if (auto listening = listen(next.listen); !listening) return listening;
    }
    const config::Config before = std::exchange(config_, std::move(next));
    log::configure(config_.log_level, config_.log_format);
    if (!needs_new_term(before, config_)) return {};
    if (before.worker.access != config_.worker.access || before.worker.ns != config_.worker.ns) leave_.request_stop();
    end_term_.request_stop();
    start_file_publisher();
    return {};
  }

  void reload(bool asked) {
    if (path_.empty() || quitting_) return;
    if (asked) notify_systemd(reloading_message());
    loaded_stamps_ = stamps_of(path_, config_);
    const auto next = config::load(path_);
    const bool news = asked || !config_error_.empty() || !next || *next != config_;
    const auto adopted = next.and_then([&](const config::Config& config) { return adopt(config); });
    config_error_ = adopted ? "" : adopted.error().message;
    if (!adopted) log::error("keeping the old config: " + config_error_);
    if (adopted && news) log::info("reloaded " + path_);
    if (asked) notify_systemd("READY=1");
    summary_stale_ = true;
  }

  void tell_systemd_status() {
    const Json now = status();
    std::string line = text_at(now, "phase") + (at(now, "active").is_null() ? "" : " " + text_at(now, "active")) +
                       ": " + text_at(now, "reason");
    if (!leads() && !at(now, "holder").is_null()) line += " (the Lease is with " + text_at(now, "holder") + ")";
    if (!config_error_.empty()) line += "; the new config is refused: " + config_error_;
    notify_systemd("STATUS=" + shorten(printable(line), 500));
  }

  Task<> keep_house() {
    const auto watchdog = std::chrono::microseconds(parse_unsigned(environment("WATCHDOG_USEC")).value_or(0));
    const Duration interval = watchdog > 0s ? std::min<Duration>(watchdog / 3, 1s) : 1s;
    auto seen_stamps = loaded_stamps_ = stamps_of(path_, config_);
    for (int round = 1; co_await net::sleep(interval, scope_.token()); ++round) {
      if (watchdog > 0s) notify_systemd("WATCHDOG=1");
      if (std::exchange(summary_stale_, false) && !environment("NOTIFY_SOCKET").empty()) tell_systemd_status();
      // A file is read only once it has stayed the same for a round, as half a config can be a valid one.
      const auto stamps = stamps_of(path_, config_);
      if (stamps != loaded_stamps_ && stamps == seen_stamps) reload(false);
      seen_stamps = stamps;
      if (worker_ != nullptr) worker_->http().close_spare_connections();
      if (term_) term_->close_spare_connections();
      if (round % 4 == 0) malloc_trim(0);
    }
  }

  config::Config config_;
  const std::string path_;
  std::string config_error_;
  std::vector<FileStamp> loaded_stamps_;

  net::Scope scope_;
  std::unique_ptr<net::Scope> server_;
  std::optional<net::Scope> publisher_;
  std::stop_source leave_, end_term_;
  bool quitting_ = false, lease_kept_ = false;

  kube::Client* worker_ = nullptr;
  kube::Lease* lease_ = nullptr;
  std::string lease_problem_;
  std::optional<Term> term_;

  Counters counters_;
  net::Signal changed_;
  bool summary_stale_ = true;
};

}  // namespace

int run(config::Config config, const std::string& path) {
  Daemon daemon(std::move(config), path);
  return net::run(daemon.run());
}

}  // namespace hubtether::daemon
