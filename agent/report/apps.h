// Adds up the verdicts on one rule's objects by application. Pure.
#pragma once

#include "hubtether/report/report.h"

namespace hubtether::report {

class AppTally {
 public:
  static constexpr std::size_t max_unnumbered = 20;  // bundles that have no revision; a rule may have thousands

  AppTally(const View& view, std::size_t rule);

  // `state` is also State::unhealthy. `source` wants the object, and must last until sum_up().
  void add(const Entry& entry, const std::string& source, State state, const std::string& message);
  void add_synced(const std::string& source) { well_.push_back(&source); }
  void add_orphan(const Entry& entry, ObjectVerdict verdict) { orphans_.emplace_back(&entry, std::move(verdict)); }

  std::vector<AppStatus> sum_up();  // by name

 private:
  struct App {
    AppStatus status;
    State worst = State::synced;
    bool is_leaving = false;  // the hub has none of it for this worker, or takes it away
    bool is_removed_by_hub = false;
  };

  App* find(const std::string& source);
  void note_orphan(const Entry& entry, const ObjectVerdict& verdict);
  static void note(App& app, State state, const std::function<std::string()>& message);

  const View& view_;
  std::size_t rule_, unnumbered_ = 0;
  std::map<apply::SourceId, App> apps_;
  std::vector<const std::string*> well_;  // these come last, so that they crowd out none in trouble
  std::vector<std::pair<const Entry*, ObjectVerdict>> orphans_;
};

}  // namespace hubtether::report
