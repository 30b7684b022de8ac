#include "hubtether/fleet/claims.h"

#include <algorithm>

namespace hubtether::fleet {

std::optional<Followed> followed_by(const Member& member, const election::Settings& settings) {
  std::optional<Followed> followed;
  for (std::size_t hub = 0; member.latest && hub < settings.hubs.size(); ++hub) {
    if (settings.hubs[hub].name == member.latest->report.elected) followed = {hub, member.latest->report.newest_claim};
  }
  for (const auto& [hub, record] : member.records) {
    const auto named = record.claim() ? election::named_by(settings, *record.claim()) : std::nullopt;
    if (named && (!followed || record.claim()->updated > followed->since)) followed = {*named, record.claim()->updated};
  }
  return followed;
}

std::optional<Followed> followed_by_most(const Roster& roster, const std::string& newcomer,
                                         const election::Settings& settings) {
  // Other records count only while no worker is enrolled. They may be no workers at all.
  std::vector<Followed> enrolled, others;
  for (const auto& [name, member] : roster.members()) {
    const auto vote = followed_by(member, settings);
    if (name != newcomer && member.in_fleet) enrolled.push_back(vote.value_or(Followed{}));
    if (!member.in_fleet && vote) others.push_back(*vote);
  }
  std::vector<Followed>& votes = enrolled.empty() ? others : enrolled;
  std::ranges::sort(votes);
  std::optional<Followed> winner;
  std::size_t most = 0;
  for (std::size_t hub = 0; hub < settings.hubs.size(); ++hub) {
    const auto for_hub = std::ranges::equal_range(votes, hub, {}, &Followed::hub);
    if (for_hub.empty()) continue;
    const Followed& median = for_hub[(std::ssize(for_hub) - 1) / 2];  // so that one worker's wild date is not copied
    if (for_hub.size() > most || (for_hub.size() == most && median.since < winner->since)) {
      winner = median;
      most = for_hub.size();
    }
  }
  return winner;
}

bool is_selected(const Member& member, const election::Settings& settings) {
  const auto followed = followed_by(member, settings);
  if (followed && member.records.contains(followed->hub)) return member.records.at(followed->hub).selected;
  return !member.records.empty() &&
         std::ranges::all_of(member.records, [](const auto& each) { return each.second.selected; });
}

election::Claim promotion_claim(const Member& member, const election::Settings& settings, std::size_t hub,
                                WallTime now) {
  const auto on_target = member.records.find(hub);
  const auto present = on_target != member.records.end() ? on_target->second.claim() : std::nullopt;
  bool stands = present && election::named_by(settings, *present) == hub && member.follows(settings.hubs[hub].name);
  std::optional<WallTime> newest = member.latest ? member.latest->report.newest_claim : std::nullopt;
  for (const auto& [where, record] : member.records) {
    if (!record.claim()) continue;
    newest = std::max(newest, record.claim()->updated);
    stands = stands && (record.claim() == present || present->beats(*record.claim()));
  }
  if (stands && newest <= present->updated) return *present;
  return election::claim_of(settings.hubs[hub], election::date_after(newest, now));
}

Move plan_move(const std::string& worker, const Member& member, const FleetFile& file, std::size_t target) {
  const std::string& hub_name = file.common().hubs[target].name;
  Move move{.worker = worker, .obstacle = obstacle_to(member, file, target), .was_there = member.follows(hub_name)};
  if (!member.latest) return move;
  const hub::WorkerReport& report = member.latest->report;
  move.from = report.active;
  if (const hub::WorkerReport::Hub* hub = report.find_hub(hub_name)) move.forecast = hub->forecast;
  if (move.was_there) move.forecast = hub::WorkerReport::Forecast{};
  if (!move.obstacle.empty()) return move;
  // With its Active gone, a hub that is behind is the best there is, and the worker holds what it would lose.
  (report.active.empty() ? move.remark : move.lag) = lag_of(report, hub_name);
  if (const std::string& freeze = member.records.at(target).read.freeze; !freeze.empty()) {
    move.remark = "it will be Frozen there, by " + freeze;
  } else if (report.phase == to_string(election::Phase::Frozen)) {
    move.remark = "it is Frozen: " + report.reason;
  }
  return move;
}

bool takes_claim(const Member& member, const FleetFile& file, std::size_t hub) {
  // Hive would copy a needless claim along with the record, and at the next relocation it would name the wrong hub.
  const bool is_needless = file.hub_kind() == HubKind::hive && member.records.size() == 1;
  return member.has_record_on(hub) && !is_needless;
}

}  // namespace hubtether::fleet
