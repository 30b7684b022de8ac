// `fleet sync --watch`.
#include <fmt/core.h>

#include "hubtether/admin/fleet_sync.h"
#include "hubtether/core/exposition.h"
#include "hubtether/core/log.h"
#include "hubtether/fleet/standby_report.h"
#include "hubtether/net/http_server.h"
#include "hubtether/runtime/posix.h"
#include "replicator.h"

namespace hubtether::admin {
namespace {

using fleet::CopyStep;

class SyncService {
 public:
  explicit SyncService(FleetSession& session) : session_(session), replicator_(session), writes_(session.hubs.size()) {}

  Task<Result<>> run(std::optional<HostPort> listen) {
    const Result<> listening =
        listen ? net::serve(*listen, std::bind_front(&SyncService::route, this), scope_) : Result<>();
    scope_.spawn(runtime::watch_signals([this](int) { scope_.stop(); }, scope_.token()));
    scope_.spawn(announce());
    if (listening) log::info("hubtether " HUBTETHER_VERSION " is keeping the standbys in step");
    while (listening && !scope_.stopped()) {
      const MonoTime now = runtime::now();
      const auto again = replica_.advance(now);
      start_steps(now);
      co_await replicator_.changed().wait(scope_.token(), again ? *again - now : Signal::forever);
    }
    // Each write has a precondition, so one that is cut off does no harm.
    for (Cluster& hub : session_.hubs) {
      hub.give_up({"stopped", Fault::stopped});
      hub.client().reset();
    }
    co_await replicator_.close();
    co_return listening;
  }

 private:
  void start_steps(MonoTime now) {
    while (running_ < session_.config.worker.concurrency) {
      auto step = replica_.next_step(now);
      if (!step) break;
      ++running_;
      scope_.spawn(take(std::move(*step)));
    }
  }

  Task<> take(CopyStep step) {
    constexpr std::array done{"", "", "created", "changed", "deleted"};  // by action
    const auto taken = co_await replicator_.carry_out(step);
    if (taken && !step.is_in_step()) {
      ++writes_[step.to];
      log::info(fmt::format("{} {} on {}", done.at(static_cast<std::size_t>(step.action)), step.source.str(),
                            session_.hubs[step.to].name()));
    }
    replica_.finish(step, taken, runtime::now());
    --running_;
    replicator_.changed().notify();
  }

  std::vector<fleet::StandbyStatus> status() {
    std::vector<fleet::StandbyStatus> all = replica_.status(runtime::now());
    for (std::size_t hub = 0; hub < all.size(); ++hub) all[hub].writes = writes_[hub];
    return all;
  }

  // Only what has lasted: `fleet apply` writes the standby first, and that looks like a conflict for a moment.
  Task<> announce() {
    std::vector<std::string> seen(writes_.size()), told(writes_.size());
    while (co_await runtime::sleep(1s, scope_.token())) {
      if (replicator_.is_loading()) continue;
      const auto all = status();
      for (std::size_t hub = 0; hub < all.size(); ++hub) {
        const std::string trouble = fleet::trouble_of(all[hub]);
        if (trouble == seen[hub] && trouble != told[hub]) {
          trouble.empty() ? log::info(all[hub].name + " is well again") : log::warn(all[hub].name + ": " + trouble);
          told[hub] = trouble;
        }
        seen[hub] = trouble;
      }
    }
  }

  Task<net::Reply> route(std::string target) {
    const std::string_view path = split(target, '?')[0];
    if (path == "/healthz") co_return net::Reply{200, "ok\n"};
    if (path == "/readyz")
      co_return is_ready() ? net::Reply{200, "ok\n"} : net::Reply{503, "the hubs are being listed\n"};
    if (path == "/status") co_return net::Reply{200, dump(fleet::to_json(status()), 2) + "\n", "application/json"};
    if (path == "/metrics") co_return net::Reply{200, fleet::metrics_text(status()), exposition_type};
    co_return net::Reply{404, "the routes are /healthz, /readyz, /status and /metrics\n"};
  }

  // A hub's outage does not make it unready: its metrics are needed most then.
  bool is_ready() { return has_listed_ |= !replicator_.is_loading(); }

  FleetSession& session_;
  Replicator replicator_;
  fleet::Replica& replica_ = replicator_.replica();
  Scope& scope_ = replicator_.scope();
  int running_ = 0;
  bool has_listed_ = false;
  std::vector<std::uint64_t> writes_;  // by hub
};

}  // namespace

Task<Result<>> keep_in_step(FleetSession& session, std::optional<HostPort> listen) {
  log::configure(session.config.log_level, session.config.log_format);
  co_return co_await SyncService(session).run(std::move(listen));
}

}  // namespace hubtether::admin
