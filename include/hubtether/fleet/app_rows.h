// The fleet's applications, from its workers' reports and the bundles on its hubs. Pure.
#pragma once

#include "hubtether/fleet/history.h"

namespace hubtether::fleet {

struct AppRow {
  struct Worker {
    const std::string* name;
    const AppStatus* status;  // null if a revision selects it, and it has yet to report that
    bool is_silent;
  };

  std::string name, rule;
  History history;
  std::vector<Worker> workers;
  bool is_shared = true;  // its rule's namespace

  Revision latest() const;
};

using Histories = std::map<std::pair<std::string, std::string>, History>;  // by application and rule

// By name. It needs no records. An application that is gone from the hubs and from every worker is left out.
std::vector<AppRow> app_rows(const std::vector<std::string>& workers, const Roster& roster, Histories histories,
                             const FleetFile& file);

}  // namespace hubtether::fleet
