#include "hubtether/plan/pruner.h"

#include <algorithm>

#include "hubtether/core/digest.h"

namespace hubtether::plan {

using Reason = Hold::Reason;

ObjectId object_id(const std::string& uid) {
  const Digest digest = Digest::of(uid);
  ObjectId id = 0;
  for (std::size_t i = 0; i < sizeof id; ++i) id = id << 8U | digest.bytes[i];
  return id;
}

const Hold* Pruner::find(ObjectId id) const {
  const auto found = ledger_.holds.find(id);
  return found == ledger_.holds.end() ? nullptr : &found->second;
}

void Pruner::set(ObjectId id, Reason reason) {
  if (const Hold* hold = find(id); hold != nullptr && hold->reason == reason) return;
  ledger_.holds[id] = {reason};
  ++decisions_;
}

// Another hub gets the whole hold to catch up, and an approval spoke only of the hub that was followed then.
void Pruner::follow(const std::string& hub) {
  if (ledger_.hub == hub) return;
  ledger_.hub = hub;
  ++decisions_;
  std::erase_if(ledger_.holds, [](const auto& entry) {
    return entry.second.reason == Reason::missing || entry.second.reason == Reason::approved;
  });
}

void Pruner::run_timers(bool running, MonoTime now) {
  if (running == timers_run_) return;
  timers_run_ = running;
  for (auto& [id, hold] : ledger_.holds) {
    if (hold.counting_since) count_down(hold, now);
  }
}

Duration Pruner::count_down(Hold& hold, MonoTime now) {
  const Duration step = std::max<Duration>(settings_.hold / 10, 1s);
  const auto steps_before = hold.waited / step;
  if (hold.counting_since) hold.waited += now - *hold.counting_since;
  if (hold.waited / step != steps_before) ++progress_;
  hold.counting_since = timers_run_ ? std::optional(now) : std::nullopt;
  return std::min(settings_.hold - hold.waited, step);
}

void Pruner::pruned(std::size_t rule, ObjectId id, MonoTime now) {
  if (!is_cleared(id)) rules_[rule].recent.push_back(now);
}

void Pruner::source_returned(ObjectId id) { decisions_ += ledger_.holds.erase(id); }
void Pruner::object_gone(ObjectId id) { progress_ += ledger_.holds.erase(id); }

void Pruner::suspend(ObjectId id) {
  if (const auto found = ledger_.holds.find(id); found != ledger_.holds.end()) found->second.counting_since.reset();
}

bool Pruner::is_cleared(ObjectId id) const {
  const Hold* hold = find(id);
  return hold != nullptr && !hold->holds();
}

bool Pruner::is_mass(const RuleState& rule, const std::vector<Orphan>& orphans, std::size_t owned) const {
  if (settings_.max_percent >= 100) return false;
  std::size_t going = rule.recent.size(), missing = 0, cleared = 0;
  for (const Orphan& orphan : orphans) {
    if (is_cleared(orphan.id)) {
      ++cleared;
      continue;
    }
    ++going;
    missing += orphan.witnessed ? 0 : 1;
  }
  return ledger_.hold_all || missing + cleared == owned ||
         (going > always_allowed && going * 100 > (owned + rule.recent.size()) * settings_.max_percent);
}

std::optional<MonoTime> Pruner::review(std::size_t rule, std::vector<Orphan>& orphans, std::size_t owned, MonoTime now) {
  RuleState& state = rules_[rule];
  while (!state.recent.empty() && now - state.recent.front() >= window) state.recent.pop_front();
  const bool mass = is_mass(state, orphans, owned);

  std::optional<MonoTime> again;
  const auto look_again = [&](MonoTime when) { again = std::min(again.value_or(when), when); };
  for (Orphan& orphan : orphans) {
    const Hold* hold = find(orphan.id);
    if (hold == nullptr && (orphan.precious || mass || !orphan.witnessed)) last_hold_at_ = now;
    if (hold != nullptr && hold->reason != Reason::missing) {
      orphan.due = !hold->holds();
    } else if (orphan.precious || mass) {
      set(orphan.id, orphan.precious ? Reason::precious : Reason::mass);
    } else if (orphan.witnessed) {
      orphan.due = now >= state.quiet_at;
      if (!orphan.due) look_again(state.quiet_at);
    } else {
      set(orphan.id, Reason::missing);
      const Duration left = count_down(ledger_.holds[orphan.id], now);
      orphan.due = timers_run_ && left <= 0s;
      if (timers_run_ && !orphan.due) look_again(now + left);
    }
  }
  return again;
}

void Pruner::sweep(const std::vector<ObjectId>& present) {
  decisions_ += std::erase_if(ledger_.holds,
                              [&](const auto& entry) { return !std::ranges::binary_search(present, entry.first); });
  ledger_.hold_all = false;
}

std::size_t Pruner::approve() {
  std::size_t approved = 0;
  for (auto& [id, hold] : ledger_.holds) {
    if (!hold.holds()) continue;
    hold = {Reason::approved};
    ++approved;
  }
  decisions_ += approved;
  return approved;
}

std::string Pruner::explain(const Hold& hold) const {
  if (hold.reason == Reason::precious) return "deleting it would take its contents along; held until approve-prune";
  if (hold.reason == Reason::mass) return "too many would go at once; held until approve-prune or their sources return";
  return "its source is missing; held for " + format_duration(settings_.hold) + " of following, then pruned";
}

}  // namespace hubtether::plan
