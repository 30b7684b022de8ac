// One-shot requests (such as pin, pause and approve), stored as ConfigMaps in the agent's namespace.
//
// A request's outcome is stored with its effect, in one write of the state, and only then shown on the request.
// So a crash can neither run it twice nor report what did not happen.
#pragma once

#include "hubtether/daemon/request_rules.h"
#include "hubtether/kube/watcher.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class Requests final : kube::WatchHandler {
 public:
  struct Callbacks {
    std::function<std::optional<RequestOutcome>(const Request&)> execute;  // nothing while it is too early to tell
    std::function<void(const std::string& name, const RequestOutcome&)> concluded;
    std::function<void()> state_changed;
    std::function<bool()> state_stored;
    std::function<bool()> permitted;
  };

  Requests(kube::Client& worker, std::string ns, std::map<std::string, Json>& outcomes, Callbacks callbacks,
           Scope& parent);

  // Returns once the requests that were already waiting have been looked at, or could not be listed.
  Task<> catch_up(Stop stop);
  void wake() { wake_.notify(); }

 private:
  struct Stored {
    std::string name, uid, version;
    Request request;
    Json status;  // null until it is shown
    WallTime created;
    bool by_command = false;
    bool predates_watch = false;
    std::uint64_t arrival = 0;
  };

  void execute_new();
  Task<> maintain();
  Task<Result<>> write(const Stored& stored);
  bool is_unreported(const Stored& stored) const;
  void take(const Json& object, bool predates_watch);

  void list_started(const kube::Resource& resource) override;
  void listed(Json object) override { take(object, true); }
  void list_finished(const std::string& version) override;
  void changed(Json object, bool deleted) override;
  void interrupted(const Error& why) override;

  kube::Client& worker_;
  std::string ns_;
  std::map<std::string, Json>& outcomes_;
  Callbacks callbacks_;
  Scope scope_;
  std::map<std::string, Stored> stored_;  // by uid
  std::uint64_t arrivals_ = 0;
  bool current_ = false, tried_ = false;
  Signal wake_;
};

}  // namespace hubtether::daemon
