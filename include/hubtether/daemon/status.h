// What the agent says about itself. /status is the one source: /readyz and /metrics are read off it.
#pragma once

#include <map>
#include <string>

#include "hubtether/core/json.h"
#include "hubtether/election/record.h"

namespace hubtether::daemon {

// They last as long as the process, through reloads and changes of the Lease.
struct Counters {
  std::uint64_t switches = 0;
  double switch_seconds = 0;
  std::map<std::string, std::uint64_t> writes;                          // by verb
  std::map<std::pair<std::string, std::string>, std::uint64_t> probes;  // by hub and result
  std::map<std::string, std::uint64_t> relocations_completed;
  std::map<std::pair<std::string, std::string>, std::uint64_t> relocations_aborted;  // by name and reason

  // One step of the relocate annotation on the hub that a worker is leaving.
  void count_relocation(const std::optional<election::Relocation>& before,
                        const std::optional<election::Relocation>& after);
};

// The status of an instance that knows nothing of the hubs.
Json searching_status(const std::string& reason);

// Why the agent is not ready; nothing if it is.
std::optional<std::string> unready_reason(const Json& status);

std::string metrics_text(const Json& status, const Counters& counters);

}  // namespace hubtether::daemon
