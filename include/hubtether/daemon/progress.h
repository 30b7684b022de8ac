// Watches the planner's reports: keeps them for /status, and announces new holds, fights and failing lists.
#pragma once

#include "hubtether/daemon/events.h"
#include "hubtether/daemon/status.h"
#include "hubtether/plan/planner.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class Progress {
 public:
  // `reviewed` is called after each new report.
  Progress(const plan::Planner& planner, std::size_t hubs, Events& events,
           std::function<void(bool has_leftovers)> reviewed, Scope& parent);

  void planned();
  void set_following(bool following);

  // Call the last two whenever every list is in and no write is waiting.
  void switch_started() { switched_at_ = runtime::now(); }
  std::optional<Duration> switch_finished();                      // how long it took, if there was one
  bool pass_finished() { return !std::exchange(synced_, true); }  // true the first time
  bool synced() const { return synced_; }

  std::vector<RuleStatus> rule_statuses();
  std::optional<report::Forecast> forecast(std::size_t hub);

 private:
  void refresh();
  void announce(std::size_t rule, const report::RuleReport& before);
  bool in_sync(std::size_t rule) const;
  Task<> review();

  const std::vector<rules::Rule>& rules_;
  const plan::Planner& planner_;
  Events& events_;
  std::function<void(bool)> reviewed_;
  Scope scope_;
  Signal planned_;
  bool following_ = false, synced_ = false;
  std::optional<MonoTime> switched_at_;

  // A report passes over every object, so it is made again only after a change.
  std::uint64_t revision_ = 0;
  std::vector<report::RuleReport> reports_;
  struct Changes {
    std::uint64_t revision = 0;
    std::optional<report::Forecast> forecast;
  };
  std::vector<Changes> changes_;  // by hub
  std::vector<std::optional<WallTime>> last_sync_;
};

}  // namespace hubtether::daemon
