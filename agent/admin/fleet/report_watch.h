// Keeps the session's roster up with the reports on the hubs that are up, for a command that waits for workers.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/kube/watcher.h"

namespace hubtether::admin {

// Close it before it goes.
class ReportWatch final : kube::WatchHandler {
 public:
  explicit ReportWatch(FleetSession& session) : session_(session), scope_(session.scope) {
    for (const std::size_t hub : session.hubs_ending_with(0))
      scope_.spawn(kube::watch(session.hubs[hub].client(), session.reports(), *this, 500ms, scope_.token()));
  }

  // Returns once `is_done` holds for every worker, or at the deadline. `what` completes "3 of 10 ...".
  Task<> wait_for(std::vector<std::string> workers, std::function<bool(const std::string&)> is_done, Duration timeout,
                  std::string what) {
    const std::size_t all = workers.size();
    for (const MonoTime deadline = runtime::now() + timeout; !workers.empty() && runtime::now() < deadline;) {
      if (std::erase_if(workers, is_done) > 0) continue;
      session_.tell(Notice::progress, std::to_string(all - workers.size()) + " of " + std::to_string(all) + " " + what);
      co_await reported_.wait({}, deadline - runtime::now());
    }
    session_.tell(Notice::progress, "");
  }

  Task<> close() { return scope_.close(); }

 private:
  void listed(Json lease) override {
    session_.roster.take_lease(lease, session_.now());
    reported_.notify();
  }

  void changed(Json lease, bool deleted) override {
    if (!deleted) listed(std::move(lease));
  }

  FleetSession& session_;
  Scope scope_;
  Signal reported_;
};

}  // namespace hubtether::admin
