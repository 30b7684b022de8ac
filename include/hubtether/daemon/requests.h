// One-shot requests (such as pin, pause and approve), stored as ConfigMaps in the agent's namespace.
//
// A request's outcome is stored with its effect, in one write of the state, and only then shown on the request.
// So a crash can neither run it twice nor report what did not happen.
#pragma once

#include "hubtether/daemon/request_rules.h"
#include "hubtether/kube/cache.h"

namespace hubtether::daemon {

struct StoredRequest {
  std::string name, uid;
  Request request;
  Json status;  // null until it is shown
  WallTime created;
  bool by_command = false;
  bool predates_watch = false;
  std::uint64_t arrival = 0;
};

// Must outlive the tasks of `parent`.
class Requests final : kube::Cache<StoredRequest> {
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
  void execute_new();
  Task<> maintain();
  Task<Result<>> write(const StoredRequest& stored);

  StoredRequest convert(const Json& object) override;
  void updated() override { wake_.notify(); }
  void synced() override;
  void interrupted(const Error& why) override;

  kube::Client& worker_;
  std::string ns_;
  std::map<std::string, Json>& outcomes_;
  Callbacks callbacks_;
  Scope scope_;
  std::uint64_t arrivals_ = 0;
  bool current_ = false, tried_ = false;
  Signal wake_;
};

}  // namespace hubtether::daemon
