#include "hubtether/holds/holds.h"

#include <algorithm>
#include <utility>

#include "hubtether/core/digest.h"

namespace hubtether::holds {

using Reason = Hold::Reason;

ObjectId object_id(const std::string& uid) { return Digest::of(uid).first_word(); }

const Hold* Holds::find(ObjectId id) const {
  const auto found = ledger_.holds.find(id);
  return found == ledger_.holds.end() ? nullptr : &found->second;
}

// True if the object had no hold before.
bool Holds::set(ObjectId id, Reason reason) {
  if (const Hold* hold = find(id); hold != nullptr && hold->reason == reason) return false;
  changes_.decided = true;
  return ledger_.holds.insert_or_assign(id, Hold{reason}).second;
}

void Holds::hold(ObjectId id, Reason reason, MonoTime now) {
  if (set(id, reason)) last_added_at_ = now;
}

void Holds::disown(ObjectId id) { set(id, Reason::disowned); }

bool Holds::approve(ObjectId id) {
  const Hold* hold = find(id);
  const bool is_news = hold == nullptr || hold->reason != Reason::approved;
  set(id, Reason::approved);
  return is_news;
}

Duration Holds::count(ObjectId id, bool running, Duration step, MonoTime now) {
  const auto found = ledger_.holds.find(id);
  if (found == ledger_.holds.end()) return {};
  Hold& hold = found->second;
  const Duration before = hold.waited;
  if (hold.counting_since) hold.waited += now - *hold.counting_since;
  hold.counting_since = running ? std::optional(now) : std::nullopt;
  changes_.progressed |= hold.waited / step != before / step;
  return hold.waited;
}

void Holds::stop_timers(MonoTime now) {
  for (const auto& [id, hold] : ledger_.holds) count(id, false, 1ns, now);
}

void Holds::cancel(ObjectId id) { changes_.decided |= ledger_.holds.erase(id) > 0; }
void Holds::forget(ObjectId id) { changes_.progressed |= ledger_.holds.erase(id) > 0; }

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
    return entry.second.reason == Reason::missing || entry.second.reason == Reason::approved;
  });
}

Holds::Changes Holds::take_changes() { return std::exchange(changes_, {}); }

}  // namespace hubtether::holds
