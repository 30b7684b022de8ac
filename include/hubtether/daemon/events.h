// Kubernetes Events about the agent's Lease. Best effort: the log has the same lines.
#pragma once

#include <deque>

#include "hubtether/kube/client.h"
#include "hubtether/kube/lease.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class Events {
 public:
  Events(kube::Client& worker, std::string ns, const kube::Lease& lease, std::function<bool()> permitted,
         Scope& parent);

  // Each logs the message too.
  void normal(const char* reason, const std::string& message) { add("Normal", reason, message); }
  void warning(const char* reason, const std::string& message) { add("Warning", reason, message); }
  // For an operator's action. It skips the queue, since the operator may restart the agent next.
  void at_once(bool is_normal, const std::string& reason, const std::string& message);

 private:
  Task<> post(Json event);
  void add(std::string_view type, const char* reason, const std::string& message);
  Task<> send();

  kube::Client& worker_;
  std::string ns_;
  const kube::Lease& lease_;
  std::function<bool()> permitted_;
  Scope scope_;
  std::deque<Json> queue_;
  std::size_t posting_ = 0;
  Signal added_;
};

}  // namespace hubtether::daemon
