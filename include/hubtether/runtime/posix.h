// Signals and pipes. These need the operating system's runtime.
#pragma once

#include <string>

#include "hubtether/runtime/task.h"

namespace hubtether::runtime {

// Calls `handler` with each SIGTERM, SIGINT or SIGHUP.
Task<> watch_signals(std::function<void(int)> handler, Stop stop);

// Everything that is written to `descriptor`, which this takes over, until its other end closes.
// Nothing on timeout, on stop or past `limit` bytes.
Task<std::optional<std::string>> read_to_end(int descriptor, std::size_t limit, Duration timeout, Stop stop);

}  // namespace hubtether::runtime
