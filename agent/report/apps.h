// Adds up the verdicts on one rule's objects by application. Pure.
#pragma once

#include "hubtether/report/report.h"

namespace hubtether::report {

class AppTally {
 public:
  static constexpr std::size_t max_unnumbered = 20;  // bundles that have no revision; a rule may have thousands

  AppTally(const View& view, std::size_t rule);

  // `state` is also State::unhealthy. `source` wants the object.
  void add(const Entry& entry, const std::string& source, State state, const std::string& message);
  void add_synced(const std::string& source) { find(source); }
  void add_orphan(const Entry& entry, const ObjectVerdict& verdict);

  std::vector<AppStatus> statuses() const;  // by name

 private:
  struct App {
    AppStatus status;
    State worst = State::synced;
    bool is_leaving = false;  // the hub has none of it for this worker, or takes it away
    bool is_removed_by_hub = false;
  };

  App* find(const std::string& source);
  static void note(App& app, State state, const std::function<std::string()>& message);

  const View& view_;
  std::size_t rule_, unnumbered_ = 0;
  std::map<apply::SourceId, App> apps_;
};

}  // namespace hubtether::report
