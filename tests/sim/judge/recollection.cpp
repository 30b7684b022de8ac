#include "judge/recollection.h"

namespace hubtether::sim {
namespace {

void note_records(Recollection& known, const Readings& readings) {
  for (HubId hub = 0; hub < max_hubs; ++hub) {
    const Reading& reading = readings[hub];
    Serial& complete = known.hubs[hub].complete;
    if (reading.record && reading.started > complete && !reading.record->complete()) complete = 0;
  }
  for (HubId hub = 0; hub < max_hubs; ++hub) {
    const auto& record = readings[hub].record;
    if (!record || !record->claim || record->complete() || readings[hub].in_doubt) continue;
    Recollection::OfHub& of_hub = known.hubs[hub];
    if (of_hub.claim != record->claim) of_hub = {.claim = record->claim, .complete = of_hub.complete};
    const HubId named = record->claim->hub;
    if (named != hub && known.hubs[named].complete == 0) of_hub.conceded_to = named;
  }
}

// A claim is new until the followed hub has been read after it.
Recollection with_claims_weighed(Recollection known, const Readings& readings) {
  if (!known.followed || readings[*known.followed].in_doubt) return known;
  const HubId followed = *known.followed;
  if (readings[followed].is_candidate(followed)) {
    known.followed_claim = readings[followed].record->claim;
    known.hubs[followed].weighed = true;
  }
  for (HubId rival = 0; rival < max_hubs; ++rival) {
    const Reading& of_rival = readings[rival];
    if (of_rival.is_candidate(rival) && !of_rival.in_doubt && readings[followed].started > of_rival.first_seen) {
      known.hubs[rival].weighed = true;
    }
  }
  return known;
}

// Nothing, if the design forbids the switch.
std::optional<Event> grounds_for_switch(const Recollection& known, const Readings& readings, HubId to) {
  const HubId from = *known.followed;
  const bool has_left = known.hubs[from].complete != 0 || (readings[from].answered && !readings[from].record);
  if (!readings[to].is_candidate(to)) return has_left ? std::optional(Event::switch_without_claim) : std::nullopt;
  if (!known.followed_claim || readings[to].record->claim->beats(*known.followed_claim)) {
    return Event::switch_by_newer_claim;
  }
  const auto& last_claim = known.hubs[from].claim;
  const bool conceded = has_left || (last_claim && last_claim->hub == to);
  const bool is_new = !known.hubs[to].weighed && (!readings[from].is_candidate(from) || readings[from].in_doubt);
  return conceded || is_new ? std::optional(Event::switch_by_older_claim) : std::nullopt;
}

}  // namespace

void add(Recollections& possible, const Recollection& one) {
  if (std::ranges::find(possible, one) == possible.end()) possible.push_back(one);
}

Recollections successors(const Recollections& possible, const Readings& readings) {
  Recollections next;
  for (Recollection known : possible) {
    note_records(known, readings);
    add(next, with_claims_weighed(known, readings));
    for (HubId to = 0; to < max_hubs; ++to) {
      if (to == known.followed || !readings[to].record) continue;
      const auto grounds = known.followed ? grounds_for_switch(known, readings, to) : std::nullopt;
      if (known.followed && !grounds) continue;
      add(next, with_claims_weighed({.followed = to, .switched_by = grounds, .hubs = known.hubs}, readings));
    }
  }
  return next;
}

}  // namespace hubtether::sim
