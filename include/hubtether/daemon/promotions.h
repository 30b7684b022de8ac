// Dates each hub's promotion by that hub's own record, so that a change made since can be told from a late one. Pure.
#pragma once

#include "hubtether/election/election.h"

namespace hubtether::daemon {

class Promotions {
 public:
  explicit Promotions(std::size_t hubs) : hubs_(hubs) {}

  // Call before each decision, with the memory that it starts from.
  void note(const election::Settings& settings, const std::vector<election::Observation>& observations,
            const election::Memory& memory, WallTime now);
  // Call after each decision. Returns the promotion of the hub in use. There is none if nothing on its record led to
  // the switch, as with a pin.
  std::optional<WriteStamp> take(const election::Decision& decision);

 private:
  // What of a record can make the agent turn to its hub.
  struct Standing {
    bool has_record = false, relocating = false;
    std::optional<election::Claim> claim;
    bool operator==(const Standing&) const = default;
  };
  struct Promotion {
    WriteStamp stamp;
    bool by_relocation = false;
    bool may_be_old = false;  // it was found so, and counts only if it is followed at once
  };
  struct Hub {
    std::optional<Standing> standing;
    WriteStamp standing_since;
    std::optional<Promotion> promotion;  // under which it has not been followed yet
    bool in_sight = false;               // its last read succeeded
    bool elected = false;                // even if a pin has the agent elsewhere
  };

  std::vector<Hub> hubs_;
};

}  // namespace hubtether::daemon
