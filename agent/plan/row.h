// The planner's own types, shared by the files that make it up.
#pragma once

#include "hubtether/plan/planner.h"

namespace hubtether::plan {

struct Planner::Offer {
  std::size_t hub;
  DesiredPtr wanted;  // shared between hubs that want the same
  Sequence received;     // when it last changed
  Sequence seen;         // when it was last offered
};

// Most rows never need this.
struct Planner::History {
  static constexpr int free_repairs = 5;
  static constexpr Duration repair_forgiven_after = 5s;

  int failures = 0;
  std::string error;
  MonoTime retry_at;

  int repairs = 0;
  MonoTime repaired_at;
  std::string rival;

  // An entry that is not owned has been carried out.
  struct Done {
    Digest digest, content;
    std::string version, version_after;
    std::optional<MonoTime> until;
  };
  std::optional<Done> done;

  struct Witness {
    bool release;
  };
  std::optional<Witness> witness;

  int recent_repairs(MonoTime now) const {
    return static_cast<int>(std::max<std::int64_t>(repairs - (now - repaired_at) / repair_forgiven_after, 0));
  }
  Duration repair_delay() const { return backoff(repairs - free_repairs, 200ms, 10s); }
  // A fight is over once the next repair could have come and was not needed.
  bool fighting(MonoTime now) const {
    return repairs > free_repairs && now < repaired_at + repair_delay() + repair_forgiven_after;
  }
};

struct Planner::Row {
  std::vector<Offer> offers;
  std::optional<LiveObject> actual;
  Digest verified;   // the wanted digest that `actual` is known to meet
  Digest achieved;   // the last that was ever met; writing it again is a repair
  Digest content;    // of `actual`, where it meets `verified` only in canonical form
  Sequence seen = 0;     // when `actual` was last shown
  Sequence changed = 0;  // when `actual` last changed
  Sequence decided = 0;  // when an entry last left, or a prune fell due
  std::optional<Place> queued;
  bool doomed = false;
  std::unique_ptr<History> history;

  History& past() { return *(history ? history : history = std::make_unique<History>()); }

  Sequence last_news() const { return std::max(changed, decided); }  // what the fence must cover

  // The first rule, then the first source by name.
  const Offer* winner(std::size_t hub) const {
    const Offer* best = nullptr;
    const auto rank = [](const Offer& offer) { return std::tie(offer.wanted->rule, offer.wanted->source); };
    for (const Offer& offer : offers) {
      if (offer.hub == hub && (best == nullptr || rank(offer) < rank(*best))) best = &offer;
    }
    return best;
  }
};

struct Planner::Plan {
  std::optional<std::size_t> rule;  // nothing if the row is no concern of any rule
  State state = State::synced;
  std::optional<Action> action;
  std::string message;
  bool orphan = false;
};

}  // namespace hubtether::plan
