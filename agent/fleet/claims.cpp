#include "hubtether/fleet/claims.h"

#include <algorithm>

namespace hubtether::fleet {

std::optional<Followed> followed_by(const Member& member, const election::Settings& settings, WallTime now) {
  std::optional<Followed> followed;
  for (std::size_t hub = 0; hub < settings.hubs.size(); ++hub) {
    if (member.follows(settings.hubs[hub].name, now) && member.latest->report.pin.empty()) followed = {hub};
  }
  const bool is_reported = followed.has_value();
  for (const auto& [hub, record] : member.records) {
    const auto named = record.claim() ? election::named_by(settings, *record.claim()) : std::nullopt;
    if (!named || (is_reported && *named != followed->hub)) continue;
    if (!followed || record.claim()->updated > followed->since) followed = {*named, record.claim()->updated};
  }
  return followed;
}

std::optional<Followed> hub_for_enrollment(const Roster& roster, const std::string& worker,
                                           const election::Settings& settings, WallTime now) {
  if (const auto own = followed_by(roster.member(worker), settings, now)) return own;
  // Records without a report count only in a fleet that has no reports yet. They may be no workers at all.
  std::vector<Followed> reporting, others;
  for (const auto& [name, member] : roster.members()) {
    if (const auto vote = followed_by(member, settings, now)) (member.has_lease ? reporting : others).push_back(*vote);
  }
  std::vector<Followed>& votes = reporting.empty() ? others : reporting;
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

election::Claim promotion_claim(const Member& member, const election::Settings& settings, std::size_t hub,
                                WallTime now) {
  const auto on_target = member.records.find(hub);
  const auto present = on_target != member.records.end() ? on_target->second.claim() : std::nullopt;
  bool stands =
      present && election::named_by(settings, *present) == hub && member.follows(settings.hubs[hub].name, now);
  std::optional<WallTime> newest = member.latest ? member.latest->report.newest_claim : std::nullopt;
  for (const auto& [where, record] : member.records) {
    if (!record.claim()) continue;
    newest = std::max(newest, record.claim()->updated);
    stands = stands && (record.claim() == present || present->beats(*record.claim()));
  }
  if (stands && newest <= present->updated) return *present;
  return election::claim_of(settings.hubs[hub], election::date_after(newest, now));
}

}  // namespace hubtether::fleet
