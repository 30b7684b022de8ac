// For how long each application has been in its present state, on its present revision. Pure: time is an argument.
#pragma once

#include <map>
#include <vector>

#include "hubtether/core/app_status.h"
#include "hubtether/core/time.h"

namespace hubtether::daemon {

class AppClock {
 public:
  // Call at every look. Fills in `healthy_seconds`.
  void note(std::vector<AppStatus>& apps, MonoTime now);
  // When the latest of the revisions arrived that have yet to be applied and healthy for the first time.
  std::optional<MonoTime> arriving_since() const;

 private:
  struct Seen {
    std::uint64_t revision = 0;
    MonoTime arrived;
    bool is_arriving = true;
    std::optional<MonoTime> healthy_since;
  };
  std::map<std::pair<std::string, std::string>, Seen> seen_;  // by rule and name
};

}  // namespace hubtether::daemon
