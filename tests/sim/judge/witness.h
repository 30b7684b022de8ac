// Tells the judges of rollbacks what one agent is told and what it writes, since it last read the stored state.
#pragma once

#include "judge/caches.h"
#include "judge/judge.h"
#include "judge/shown_status.h"

namespace hubtether::sim {

class Witness {
 public:
  // Only one that holds the Lease should be told anything.
  Witness(Judge& judge, const Caches& caches, bool state_was_there);

  void shown(const ShownStatus& status);
  // `record` is null if it is gone. Call `shown` before a read that is news, so that their order is known.
  bool is_news(HubId hub, const Version* record) const { return records_.at(hub) != record; }
  void read(HubId hub, const Version* record);
  // Sources. The caches have them already.
  void listed(HubId hub, const Answer& page);
  void watched(HubId hub, const Version& source);

  // The agent answers for its present term. `writing` and `at_rest` imply it.
  void follow();

  // A write of `next` is leaving; no content means a prune.
  Change writing(Key key, const std::optional<Content>& next);

  // The agent has stored all that it knows, and has known the worker and this hub as they are for a while.
  void at_rest(HubId hub);

 private:
  struct Object {
    std::optional<Content> wanted;  // by the followed hub's only source, as far as the agent has heard
    Serial listed = 0;              // when a list, and no watch, showed that
    Serial slept = 0;               // when a list showed a change that has been written since
  };

  void heard(HubId hub, bool watched);
  void note_wanted(Key key, bool watched);
  void note_listed(HubId hub, Key key);
  void note_version(HubId hub, const Version& source, Serial shown_at);
  bool is_newly_restored(HubId hub) const;
  void doubt_if_restored(HubId hub);

  Judge& judge_;
  World& world_;
  const History& history_;
  const Caches& caches_;
  Older& older_;
  LossCheck& losses_;
  WrongHoldCheck& wrong_holds_;

  ShownStatus status_;
  std::optional<HubId> followed_;
  MonoTime followed_since_;
  std::vector<Object> objects_;  // by Key
  Seen seen_;
  ByHub<const Version*> records_{};
};

}  // namespace hubtether::sim
