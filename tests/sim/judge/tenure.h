// One agent's time with one hub, from a switch or from reading the stored state: what the rollback invariant needs to
// know of each write, and the revert invariant.
#pragma once

#include "judge/caches.h"
#include "judge/judge.h"

namespace hubtether::sim {

class Tenure {
 public:
  Tenure(Judge& judge, const Caches& caches)
      : judge_(judge), world_(judge.world()), caches_(caches), promotions_(world_, judge.promotion_dates()) {}

  Promotions& promotions() { return promotions_; }

  void shown(const ShownStatus& status);
  // A page of sources, or one event. The caches have it already.
  void heard(HubId hub, const std::vector<const Version*>& sources, bool watched);

  Standing standing_of(const Write& write, const Call& call) const;

  // A key that the status shows as held, though its source has changed since the promotion.
  std::optional<Key> held_revert(const ShownStatus& status) const;

 private:
  struct Succession {
    std::optional<Content> wanted;
    std::vector<Content> passed;
    Serial since = 0;
  };

  void note_wanted(Key key, bool watched);

  Judge& judge_;
  World& world_;
  const Caches& caches_;
  Promotions promotions_;
  std::optional<HubId> hub_;
  std::optional<WallTime> switched_at_;
  std::map<Key, Succession> successions_;
  std::set<const Version*> watched_;  // a list cannot show that a source has changed and changed back
};

}  // namespace hubtether::sim
