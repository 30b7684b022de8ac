// The process around the agent: signals, the HTTP port, the config file and systemd.
#include "hubtether/daemon/process.h"

#include <malloc.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <csignal>
#include <cstddef>

#include "hubtether/core/exposition.h"
#include "hubtether/core/file.h"
#include "hubtether/core/text.h"
#include "hubtether/daemon/agent.h"
#include "hubtether/net/http_server.h"
#include "hubtether/runtime/posix.h"

namespace hubtether::daemon {
namespace {

constexpr Duration reload_spacing = 50ms;

// The sd_notify protocol. Without NOTIFY_SOCKET it does nothing.
void notify_systemd(const std::string& message) {
  std::string path = environment("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof address.sun_path) return;
  if (path[0] == '@') path[0] = '\0';  // the abstract namespace
  path.copy(address.sun_path, path.size());
  const Descriptor sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sendto(sender.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size()));
}

// The RELOADING=1 message, with the timestamp that Type=notify-reload needs.
std::string reloading_message() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  return "RELOADING=1\nMONOTONIC_USEC=" + std::to_string(now / std::chrono::microseconds(1));
}

// The config file and the kubeconfigs that it names, since they hold endpoints.
std::vector<FileStamp> stamps_of(const std::string& path, const config::Config& config) {
  std::vector<FileStamp> stamps{stamp_of(path), stamp_of(config.worker.access->kubeconfig)};
  for (const config::Hub& hub : config.hubs) stamps.push_back(stamp_of(hub.access.kubeconfig));
  return stamps;
}

Result<config::Config> with_worker_access(config::Config config) {
  auto access = config.worker_access();
  if (!access) return fail(access.error());
  config.worker.access = std::move(*access);
  return config;
}

class Process {
 public:
  Process(config::Config config, std::string path) : config_(std::move(config)), path_(std::move(path)) {}

  Task<int> run() {
    log::configure(config_.log_level, config_.log_format);
    if (const auto listening = listen(config_.listen); !listening) {
      log::error(listening.error().message);
      co_return 1;
    }
    scope_.spawn(
        runtime::watch_signals([this](int number) { number == SIGHUP ? ask_reload() : quit(); }, scope_.token()));
    scope_.spawn(reload_when_asked());
    scope_.spawn(housekeeping());
    co_await runtime::yield();  // so that a signal which follows READY=1 finds its handler
    co_await runtime::yield();
    log::info("hubtether " HUBTETHER_VERSION " is listening on " + config_.listen.str());
    notify_systemd("READY=1");
    co_await agent_.run();
    co_await scope_.close();
    log::info("stopped");
    co_return 0;
  }

 private:
  void quit() {
    notify_systemd("STOPPING=1");
    quitting_ = true;
    agent_.stop();
  }

  Status status() {
    Status status = agent_.status();
    status.config_error = config_error_;
    return status;
  }

  Task<net::Reply> route(std::string target) {
    const auto parts = split(target, '?');
    const std::string_view path = parts[0];
    if (path == "/healthz") co_return net::Reply{200, "ok\n"};
    if (path == "/status") co_return net::Reply{200, dump(to_json(status()), 2) + "\n", "application/json"};
    if (path == "/metrics") co_return net::Reply{200, metrics_text(status(), agent_.counters()), exposition_type};
    if (path != "/readyz") co_return net::Reply{404, "the routes are /healthz, /readyz, /status and /metrics\n"};
    std::optional<std::string> reason;
    if (std::ranges::count(split(parts.back(), '&'), "exclude=hubs") > 0) {
      reason = co_await agent_.unfit_reason(scope_.token());
    } else {
      reason = status().unready_reason();
    }
    co_return reason ? net::Reply{503, printable(*reason) + "\n"} : net::Reply{200, "ok\n"};
  }

  Result<> listen(const HostPort& address) {
    // Closed first only if the new address needs the old one's port.
    if (address.port == config_.listen.port) server_.reset();
    auto server = std::make_unique<Scope>(scope_);
    auto serving = net::serve(address, std::bind_front(&Process::route, this), *server);
    if (serving) server_ = std::move(server);
    if (!server_ && address != config_.listen) listen(config_.listen);
    return serving;
  }

  Result<> adopt(config::Config next) {
    if (next.listen != config_.listen) {
      if (auto listening = listen(next.listen); !listening) return listening;
    }
    config_ = std::move(next);
    log::configure(config_.log_level, config_.log_format);
    agent_.reconfigure(config_);
    return {};
  }

  void reload(bool asked) {
    if (path_.empty() || quitting_) return;
    if (asked) notify_systemd(reloading_message());
    loaded_stamps_ = stamps_of(path_, config_);
    const auto next = config::load(path_).and_then(with_worker_access);
    const bool news = asked || !config_error_.empty() || !next || *next != config_;
    const auto adopted = next.and_then([&](const config::Config& config) { return adopt(config); });
    config_error_ = adopted ? "" : adopted.error().message;
    agent_.set_config_error(config_error_);
    if (!adopted) log::error("keeping the old config: " + config_error_);
    if (adopted && news) log::info("reloaded " + path_);
    if (asked) notify_systemd("READY=1");
    summary_stale_ = true;
  }

  void ask_reload() {
    reload_asked_ = true;
    hangup_.notify();
  }

  // A burst of SIGHUPs becomes one reload. Taken one by one, they would keep a SIGTERM waiting.
  Task<> reload_when_asked() {
    while (!scope_.stopped()) {
      if (!reload_asked_) co_await hangup_.wait(scope_.token());
      if (!reload_asked_) continue;
      reload_asked_ = false;
      reload(true);
      co_await runtime::sleep(reload_spacing, scope_.token());
    }
  }

  void tell_systemd_status() {
    const Status now = status();
    std::string line = std::string(to_string(now.phase)) + (now.active ? " " + *now.active : "") + ": " + now.reason;
    if (!now.leader && now.holder) line += " (the Lease is with " + *now.holder + ")";
    if (!config_error_.empty()) line += "; the new config is refused: " + config_error_;
    notify_systemd("STATUS=" + shorten(printable(line), 500));
  }

  Task<> housekeeping() {
    const auto watchdog = std::chrono::microseconds(parse_unsigned(environment("WATCHDOG_USEC")).value_or(0));
    const Duration interval = watchdog > 0s ? std::min<Duration>(watchdog / 3, 1s) : 1s;
    auto seen_stamps = loaded_stamps_ = stamps_of(path_, config_);
    for (int round = 1; co_await runtime::sleep(interval, scope_.token()); ++round) {
      if (watchdog > 0s) notify_systemd("WATCHDOG=1");
      if (summary_stale_ && !environment("NOTIFY_SOCKET").empty()) tell_systemd_status();
      summary_stale_ = false;
      // Reload only after the file is unchanged for one poll: a half-written config can be valid.
      const auto stamps = stamps_of(path_, config_);
      if (stamps != loaded_stamps_ && stamps == seen_stamps) reload(false);
      seen_stamps = stamps;
      agent_.close_spare_connections();
      if (round % 4 == 0) malloc_trim(0);
    }
  }

  config::Config config_;
  const std::string path_;
  std::string config_error_;
  std::vector<FileStamp> loaded_stamps_;

  Scope scope_;
  std::unique_ptr<Scope> server_;
  Signal hangup_;
  bool reload_asked_ = false, quitting_ = false;
  bool summary_stale_ = true;  // the line that systemd shows
  Agent agent_{config_, net::https, [this] { summary_stale_ = true; }};
};

}  // namespace

int run(config::Config config, const std::string& path) {
  mallopt(M_ARENA_MAX, 1);  // or the loop and the side thread would each keep the memory of their own peak
  return runtime::run(Process(std::move(config), path).run());
}

}  // namespace hubtether::daemon
