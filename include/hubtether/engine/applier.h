// Carries out one job of the planner against an API server.
#pragma once

#include "hubtether/kube/client.h"
#include "hubtether/plan/job.h"

namespace hubtether::engine {

struct Assignment {
  plan::Job job;
  std::string rule_name;
  apply::Owner owner;
  std::function<bool(bool deletes)> permitted;      // the gate; asked before each write leaves
  std::function<void(const std::string&)> written;  // told the method of each write that succeeds
};

Task<plan::JobResult> carry_out(kube::Client& client, Assignment assignment, Stop stop);

struct Preview {
  bool exists = false;
  std::vector<std::string> fields;  // that would change; names only, never values
};

// What a write would change, found with reads and dry runs.
Task<Result<Preview>> preview(kube::Client& client, Assignment assignment, Stop stop);

}  // namespace hubtether::engine
