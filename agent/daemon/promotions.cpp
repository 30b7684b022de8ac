#include "hubtether/daemon/promotions.h"

namespace hubtether::daemon {
namespace {

// A claim that is found late may lie behind other writes by its own manager. Then only its date tells, which is by the
// promoter's clock.
WriteStamp stamp_of_claim(const election::Observation& seen, const election::Claim& claim, bool found_late) {
  WriteStamp stamp = seen.claimed;
  if (found_late && claim.updated && *claim.updated > seen.created) {
    stamp.seconds = std::min(stamp.seconds, claim.updated->seconds);
  }
  return stamp;
}

}  // namespace

void Promotions::note(const election::Settings& settings, const std::vector<election::Observation>& observations,
                      const election::Memory& memory, WallTime now) {
  using Answer = election::Observation::Answer;
  for (std::size_t index = 0; index < hubs_.size(); ++index) {
    const election::Observation& seen = observations[index];
    Hub& hub = hubs_[index];
    hub.elected = memory.followed && memory.followed->hub == settings.hubs[index].name;
    const bool was_in_sight = hub.in_sight;
    hub.in_sight = seen.answer == Answer::record || seen.answer == Answer::gone;
    const Standing standing{seen.answer == Answer::record, seen.record.relocation.has_value(),
                            seen.record.field_claim ? seen.record.field_claim : seen.record.annotation_claim};
    if (!hub.in_sight || hub.standing == standing) continue;
    const std::optional<Standing> before = std::exchange(hub.standing, standing);

    const auto remembered = memory.hubs.find(settings.hubs[index].name);
    const bool is_known = remembered != memory.hubs.end();
    hub.standing_since = stamp_at(seen.claimed.version, now);
    const bool names_itself = standing.claim && election::named_by(settings, *standing.claim) == index;
    const bool has_conceded = standing.claim && !names_itself && hub.promotion && !hub.promotion->by_relocation;
    if (!standing.has_record || has_conceded) hub.promotion.reset();
    if (!standing.has_record) continue;

    if (names_itself) {
      hub.standing_since = stamp_of_claim(seen, *standing.claim, !was_in_sight);
      if (!is_known || remembered->second.claim != standing.claim)
        hub.promotion = {hub.standing_since, false, !is_known};
      if (hub.promotion && hub.promotion->by_relocation) hub.promotion.reset();
    } else if (!before) {  // a relocation makes the record after it has copied the sources
      hub.promotion = {{seen.claimed.version, seen.created.seconds}, true, true};
    } else if (!standing.relocating && (!before->has_record || before->relocating)) {
      hub.promotion = {hub.standing_since, true};
    }
  }
}

std::optional<WriteStamp> Promotions::take(const election::Decision& decision) {
  if (decision.starting) return std::nullopt;
  std::optional<WriteStamp> stamp;
  if (decision.active) {
    Hub& hub = hubs_[*decision.active];
    const auto promotion = std::exchange(hub.promotion, std::nullopt);
    if (promotion && !(promotion->by_relocation && decision.pinned)) stamp = promotion->stamp;
    const bool ends_pin = hub.elected && !decision.pinned;
    if (ends_pin && (!promotion || promotion->may_be_old)) stamp = hub.standing_since;
  }
  for (Hub& hub : hubs_) {
    if (hub.promotion && hub.promotion->may_be_old) hub.promotion.reset();
  }
  return stamp;
}

}  // namespace hubtether::daemon
