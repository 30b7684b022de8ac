#include "hubtether/holds/holds.h"

#include <algorithm>
#include <utility>

#include "hubtether/core/digest.h"
#include "hubtether/core/planted.h"

namespace hubtether::holds {

using Reason = Hold::Reason;

ObjectId object_id(const std::string& uid) { return Digest::of(uid).first_word(); }

ObjectId prune_hold_id(const rules::Rule& rule, const LiveObject& live) {
  return object_id(rule.takes_leftovers ? "leftover " + live.uid : live.uid);
}

std::optional<Duration> Timers::of(Hold::Reason reason) const {
  if (reason == Reason::missing) return prune;
  return reason == Reason::rollback || reason == Reason::absent ? rollback : std::nullopt;
}

Holds::Holds(Ledger ledger, Timers timers) : ledger_(std::move(ledger)), timers_(timers) {
  if (is_planted(Plant::hold)) timers_.prune = 0s;
  if (is_planted(Plant::guard)) timers_.rollback = 0s;
}

bool Holds::is_disowned(const std::string& uid) const {
  const Hold* hold = empty() ? nullptr : find(object_id(uid));
  return hold != nullptr && hold->disowns();
}

const Hold* Holds::find(ObjectId id) const {
  const auto found = ledger_.holds.find(id);
  return found == ledger_.holds.end() ? nullptr : &found->second;
}

// True if the object had no hold before.
bool Holds::set(ObjectId id, Reason reason) {
  if (const Hold* hold = find(id); hold != nullptr && (hold->reason == reason || hold->reason == Reason::released))
    return false;
  changes_.decided = true;
  const auto [hold, is_new] = ledger_.holds.try_emplace(id);
  hold->second = {.reason = reason, .bundle = hold->second.bundle};
  return is_new;
}

void Holds::hold(ObjectId id, Reason reason, MonoTime now, apply::SourceId bundle) {
  if (set(id, reason)) last_added_at_ = now;
  ledger_.holds.at(id).bundle = bundle;
}

std::optional<Duration> Holds::count(ObjectId id, bool running, MonoTime now) {
  const auto found = ledger_.holds.find(id);
  const auto length = found != ledger_.holds.end() ? timers_.of(found->second.reason) : std::nullopt;
  if (!length) return std::nullopt;
  Hold& hold = found->second;
  const Duration before = hold.waited, step = timer_step(*length);
  if (hold.counting_since) hold.waited += now - *hold.counting_since;
  hold.counting_since = running ? std::optional(now) : std::nullopt;
  changes_.progressed |= hold.waited / step != before / step;
  return std::clamp<Duration>(*length - hold.waited, 0s, step);
}

void Holds::stop_timers(MonoTime now) {
  for (const auto& [id, hold] : ledger_.holds) changes_.progressed |= hold.counting_since && count(id, false, now);
}

void Holds::cancel(ObjectId id) {
  const Hold* hold = find(id);
  if (hold != nullptr && hold->reason != Reason::released) changes_.decided |= ledger_.holds.erase(id) > 0;
}

void Holds::keep_only(const std::vector<ObjectId>& ids) {
  const auto unlisted = [&](const auto& entry) { return !std::ranges::binary_search(ids, entry.first); };
  changes_.decided |= std::erase_if(ledger_.holds, unlisted) > 0 || ledger_.hold_all;
  ledger_.hold_all = false;
}

void Holds::follow(const std::string& hub) {
  if (ledger_.hub == hub) return;
  ledger_.hub = hub;
  changes_.decided = true;
  std::erase_if(ledger_.holds, [](const auto& entry) {
    return entry.second.reason <= Reason::missing || entry.second.reason == Reason::approved;
  });
}

}  // namespace hubtether::holds
