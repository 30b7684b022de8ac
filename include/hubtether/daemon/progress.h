// Watches the planner's reports: keeps them for /status, and announces new holds, fights and failing lists.
#pragma once

#include "hubtether/daemon/events.h"
#include "hubtether/sync/planner.h"

namespace hubtether::daemon {

// Must outlive the tasks of `parent`.
class Progress {
 public:
  Progress(const std::vector<rules::Rule>& rules, const sync::Planner& planner, std::size_t hubs, Events& events,
           net::Scope& parent);

  void planned();
  void set_following(bool following);

  Json rule_status(std::size_t rule);
  std::optional<std::size_t> would_change(std::size_t hub);

 private:
  void refresh();
  void announce(std::size_t rule, const sync::RuleReport& before);
  bool in_sync(std::size_t rule) const;
  Task<> review();

  const std::vector<rules::Rule>& rules_;
  const sync::Planner& planner_;
  Events& events_;
  net::Scope scope_;
  net::Signal planned_;
  bool following_ = false;

  // A report passes over every object, so it is made again only after a change.
  std::uint64_t revision_ = 0;
  std::vector<sync::RuleReport> reports_;
  struct Changes {
    std::uint64_t revision = 0;
    std::optional<std::size_t> count;
  };
  std::vector<Changes> changes_;  // by hub
  std::vector<std::optional<Instant>> last_sync_;
};

}  // namespace hubtether::daemon
