// A request is stored on the worker, and the agent answers on it.
#pragma once

#include "commands.h"
#include "hubtether/kube/client.h"

namespace hubtether::cli {

struct RequestAnswer {
  Json status;  // with the request's name
  bool executed = false;
  std::string message;
};

Task<Result<RequestAnswer>> submit(kube::Client& worker, std::string ns, std::string type, Json data);

}  // namespace hubtether::cli
