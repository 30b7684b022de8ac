// Dates each switch by the new hub's own history. The wire leaves room for doubt, so there are two dates: `rollback`
// takes the earliest that is possible, and `revert` the latest.
#pragma once

#include "judge/exchange.h"
#include "judge/shown_status.h"
#include "world/world.h"

namespace hubtether::sim {

// Like the stored state, it outlasts the agents.
struct PromotionDates {
  struct OfHub {
    std::optional<Claim> claim;  // the last one read
    Serial read = 0;             // the promotion that the latest reads show, if any
    Serial used = 0;             // one under which the hub has been followed, so it dates no later switch
    Serial earliest = 0;
  };
  // The hub that a pin returns to. Its changes during the pin are after its promotion. So are all since that promotion,
  // to an agent that has restarted meanwhile.
  struct Elected {
    HubId hub;
    Serial promoted, left;
  };
  std::array<OfHub, 2> hubs;
  std::optional<Elected> elected;
  std::map<std::pair<HubId, std::int64_t>, Serial> latest;  // by the switch's hub and second
};

// Keeps the dates up to date with what one agent hears, since it last read the stored state.
class Promotions {
 public:
  Promotions(World& world, PromotionDates& dates);

  // `record` is null if it is gone. Call `shown` before a read that is news, so that their order is known.
  bool is_news(HubId hub, const Version* record) const { return last_read_.at(hub) != record; }
  void read(HubId hub, const Version* record);
  void listed(HubId hub, const Answer& answer);
  void shown(const ShownStatus& status);
  void commit(HubId active, bool pinned);  // the agent has nothing left to store

  // No change up to this one is after the hub's promotion.
  Serial earliest(HubId hub) const { return dates_.hubs.at(hub).earliest; }
  // Every change after this one on the followed hub is. Nothing, while the agent may be finding that out.
  std::optional<Serial> latest() const { return latest_; }

 private:
  void note_promotion(HubId hub, const Version* version);
  void note_cause(HubId hub, const Version* version);

  World& world_;
  PromotionDates& dates_;
  const MonoTime started_;
  std::array<std::optional<const Version*>, 2> last_read_;
  std::array<std::optional<Serial>, 2> causes_;  // the record that would make the agent switch, as first read
  std::optional<WallTime> switched_at_;
  std::optional<HubId> switched_to_;
  std::optional<Serial> latest_ = 0;  // only a switch starts a hold
  bool is_dated_by_record_ = false;
};

}  // namespace hubtether::sim
