// The commands that look at one worker and its hubs, and change nothing.
#pragma once

#include "hubtether/admin/session.h"
#include "hubtether/rules/sources.h"

namespace hubtether::admin {

enum class Grade { ok, warning, failed };

struct Step {
  std::string cluster, name;
  Grade result;
  std::string detail, remedy;
};

// Would a failover work? `offline` reads only the files.
Task<std::vector<Step>> check(Session& session, bool offline);

struct Comparison {
  struct Row {
    std::string action, rule, object;
    bool is_rollback = false;
    std::vector<std::string> fields;
  };
  std::vector<Row> rows;
  std::vector<std::string> errors;
};

// What following `hub` would create, change and prune, and which of that would take the worker back.
Task<Result<Comparison>> diff(Session& session, std::size_t hub);

// The sources that `hub` lacks or has older, from the worker. It tells of deletions, and of those that it cannot give.
Task<std::vector<rules::Offer>> rescue(Session& session, std::size_t hub, bool with_secrets);

struct AccessRequest {
  rules::Side side = rules::Side::worker;
  std::string user;             // instead of the agent's account
  bool offline = false;         // no server is asked
  bool all_namespaces = false;  // and not only those that are seen to be missing
};

// What gives the agent its rights on that side.
Task<std::vector<Json>> access_manifests(Session& session, AccessRequest request);

}  // namespace hubtether::admin
