// Keeps the worker's report on one hub. A report that hangs or is throttled delays neither a read of the record nor a
// write of the rules.
#pragma once

#include "hubtether/hub/report.h"
#include "hubtether/kube/client.h"

namespace hubtether::hub {

// The least and the most time from one attempt to the next. The range spreads a fleet's writes, which a failover has
// lined up.
std::pair<Duration, Duration> report_spacing(int failures, bool polls_fail);

// Must outlive the tasks of `parent`.
class Reporter {
 public:
  struct Settings {
    std::string hub, ns, worker;
  };

  Reporter(Settings settings, std::shared_ptr<kube::Client> client, Scope& parent);

  // A report that says `stopped` is written at once, and is the last.
  void set(const WorkerReport& report);
  bool has_ended() const { return ended_; }

  const std::string& error() const { return error_; }  // of the latest write

 private:
  Task<> run();
  Task<> write();
  Task<> pause_until(MonoTime time, const bool& cut_short);

  Settings settings_;
  std::shared_ptr<kube::Client> client_;
  Scope scope_;
  std::optional<WorkerReport> report_;
  bool unwritten_ = false, hub_changed_ = false, ended_ = false;
  std::string error_;
  Signal wake_;
};

}  // namespace hubtether::hub
