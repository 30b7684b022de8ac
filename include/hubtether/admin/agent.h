// Talking to the running agent.
#pragma once

#include "hubtether/admin/session.h"

namespace hubtether::admin {

struct AgentAnswer {
  Json status;  // with the request's name
  bool executed = false;
  std::string message;
};

// Stores a request on the worker, and waits for the agent's answer on it.
Task<Result<AgentAnswer>> submit(Session& session, std::string type, Json data);

Task<Result<Json>> status_from_port(HostPort address);
Task<Result<Json>> status_from_lease(Session& session);  // the note that its holder leaves there

}  // namespace hubtether::admin
