// Tells the judge of revisions what stands on the followed hub, by all that one agent has heard of that hub.
#pragma once

#include "judge/caches.h"
#include "judge/revisions.h"
#include "judge/shown_status.h"

namespace hubtether::sim {

class Sightings {
 public:
  Sightings(RevisionCheck& check, const Caches& caches) : check_(check), caches_(caches) {}

  void answered(const Exchange& exchange, const Answer& answer);
  void notified(const Exchange& exchange, const Version& change);

  // Call it before the agent acts on anything that it has heard, and only while it holds the Lease.
  void report(const ShownStatus& status);

 private:
  struct Heard {
    const Version* record = nullptr;
    Serial bundles = 0;  // the hub's revision as of which they are known

    bool operator==(const Heard&) const = default;
  };

  RevisionCheck& check_;
  const Caches& caches_;
  ByHub<Heard> heard_;
  std::optional<std::pair<HubId, Heard>> reported_;
  std::optional<WallTime> shown_switch_;
};

}  // namespace hubtether::sim
