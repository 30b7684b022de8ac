// The read-only HTTP port: one GET or HEAD per connection.
#pragma once

#include <functional>
#include <string>

#include "hubtether/core/url.h"
#include "hubtether/runtime/task.h"

namespace hubtether::net {

struct Reply {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
};

// Listens from now on, and serves until `scope` stops. `route` gets the path with its query.
using Router = std::function<Task<Reply>(std::string target)>;
Result<> serve(const HostPort& address, Router route, Scope& scope);

// The other end of the above, for the `status` command.
Task<Result<Reply>> fetch(HostPort address, std::string path, Duration timeout);

}  // namespace hubtether::net
