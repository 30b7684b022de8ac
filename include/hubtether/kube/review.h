// Asks an API server whether a request would be authorized.
#pragma once

#include "hubtether/kube/client.h"

namespace hubtether::kube {

struct ResourceAttributes {
  std::string ns, verb, group, resource, subresource, name;
};

// For `user`, or without one for the client's own credential.
Task<Result<bool>> is_allowed(Client& client, ResourceAttributes asked, Duration timeout, Stop stop,
                              std::string user = "");

}  // namespace hubtether::kube
