// Name lookups. Asio's async_resolve runs them all on one hidden thread, where a lookup that hangs for one hub would
// delay the other's, so each gets a thread of its own.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "hubtether/core/result.h"
#include "hubtether/runtime/task.h"

namespace hubtether::net {

// Blocks until it has the addresses.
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
