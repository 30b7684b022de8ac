#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "hubtether/core/result.h"
#include "hubtether/runtime/task.h"

namespace hubtether::net {

// A blocking lookup, run on a thread of its own.
using Lookup = std::function<Result<std::vector<std::string>>(const std::string& host)>;
Result<std::vector<std::string>> system_lookup(const std::string& host);

// One per cluster. getaddrinfo cannot be cancelled, so a lookup that hangs keeps its thread, and later callers wait
// for that one instead of starting another.
class Resolver {
 public:
  explicit Resolver(Lookup lookup) : lookup_(std::move(lookup)) {}

  Task<Result<std::vector<std::string>>> resolve(std::string host, Duration timeout, Stop stop);

 private:
  struct Pending;
  Lookup lookup_;
  std::map<std::string, std::shared_ptr<Pending>> pending_;
};

}  // namespace hubtether::net
