#include "hubtether/plan/work_queue.h"

#include <algorithm>
#include <limits>

namespace hubtether::plan {

void WorkQueue::add(Entry& entry, Lane lane, DesiredPtr desired) {
  const int wave = desired ? desired->wave : std::numeric_limits<int>::max();
  const Place place = places_.try_emplace(&entry, lane, wave, ++arrivals_).first->second;
  waiting_[place] = {&entry, std::move(desired)};
}

void WorkQueue::remove(const Entry& entry) {
  if (const auto place = places_.extract(&entry)) waiting_.erase(place.mapped());
}

bool WorkQueue::must_wait(const Item& item) const {
  return item.desired && std::ranges::any_of(running_, [&](const auto& running) {
           const DesiredPtr& other = running.second;
           return other && other->wave < item.desired->wave && other->rule == item.desired->rule &&
                  other->source == item.desired->source;
         });
}

Entry* WorkQueue::start_next(const std::function<bool(Lane)>& has_room) {
  for (const Lane lane :
       {Lane{Side::worker, true}, Lane{Side::worker, false}, Lane{Side::hub, true}, Lane{Side::hub, false}}) {
    if (!has_room(lane)) continue;
    auto next = waiting_.lower_bound({lane, std::numeric_limits<int>::min(), 0});
    for (; next != waiting_.end() && std::get<Lane>(next->first) == lane; ++next) {
      if (must_wait(next->second)) continue;
      Entry* entry = next->second.entry;
      running_[entry] = std::move(next->second.desired);
      remove(*entry);
      return entry;
    }
  }
  return nullptr;
}

std::optional<Key> WorkQueue::take_due(MonoTime now) {
  if (alarms_.empty() || alarms_.begin()->first > now) return std::nullopt;
  return std::move(alarms_.extract(alarms_.begin()).value().second);
}

std::optional<MonoTime> WorkQueue::next_due() const {
  return alarms_.empty() ? std::nullopt : std::optional(alarms_.begin()->first);
}

}  // namespace hubtether::plan
