#include "hubtether/report/missed.h"

namespace hubtether::report {
namespace {

using Rank = holds::Revisions::Rank;

std::optional<Missed> as_older(const View& view, const Entry& entry, std::size_t hub, const DesiredObject& wanted) {
  if (!view.guard.would_hold(entry, hub)) {
    if (view.guard.rank(entry, hub) != Rank::lower) return std::nullopt;
    return Missed{&entry, wanted.rule, false};
  }
  const holds::Hold* hold = view.holds.find(holds::rollback_hold_id(wanted));
  if (hub == view.objects.followed() && hold != nullptr && !hold->holds()) return std::nullopt;
  return Missed{&entry, wanted.rule, true};
}

std::optional<Missed> as_lacking(const View& view, const Entry& entry, std::size_t hub) {
  const ObjectState& state = entry.second;
  const apply::LiveObject* live = state.standing();
  if (view.guard.rank(entry, hub) == Rank::higher) return std::nullopt;
  const bool is_still_wanted = view.objects.wanted(entry) != nullptr || view.guard.is_behind(entry);
  if (!entry.first.subresource.empty()) {
    if (!is_still_wanted || state.history.content.id == apply::no_content) return std::nullopt;
    return Missed{&entry, state.desired.empty() ? std::nullopt : std::optional(state.desired.front().object->rule)};
  }
  const auto rule = live != nullptr ? rule_of(view, entry) : std::nullopt;
  if (!rule || view.rules[*rule].takes_leftovers) return std::nullopt;
  const holds::Hold* hold = view.holds.find(holds::prune_hold_id(view.rules[*rule], *live));
  if (hold != nullptr ? !hold->holds() : !is_still_wanted) return std::nullopt;
  return Missed{&entry, rule, !live->keep};
}

}  // namespace

std::map<holds::ObjectId, Missed> missed_by(const View& view, std::size_t hub) {
  std::map<holds::ObjectId, Missed> all;
  if (hub == view.objects.followed()) {
    for (const holds::ObjectId id : view.guard.remembered_behind()) all[id];
  }
  const bool has_remembered = !all.empty();
  for (const Entry& entry : view.objects.entries()) {
    if (entry.first.side != Side::worker) continue;
    if (has_remembered) all.erase(holds::key_id(entry));
    const HubDesired* winner = entry.second.winner(hub);
    const auto missed = winner != nullptr ? as_older(view, entry, hub, *winner->object) : as_lacking(view, entry, hub);
    if (missed && (!missed->rule || view.rules[*missed->rule].syncs_objects))
      all.emplace(holds::key_id(entry), *missed);
  }
  return all;
}

}  // namespace hubtether::report
