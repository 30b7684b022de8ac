#include "hubtether/daemon/promotions.h"

namespace hubtether::daemon {

void Promotions::note(const election::Settings& settings, const std::vector<election::Observation>& observations,
                      const election::Memory& memory) {
  using Answer = election::Observation::Answer;
  for (std::size_t index = 0; index < hubs_.size(); ++index) {
    const election::Observation& seen = observations[index];
    if (seen.answer != Answer::record && seen.answer != Answer::gone) continue;
    const election::Record& record = seen.record;
    const Standing now{seen.answer == Answer::record, record.relocation.has_value(),
                       record.field_claim ? record.field_claim : record.annotation_claim};
    Hub& hub = hubs_[index];
    const std::optional<Standing> before = std::exchange(hub.standing, now);
    if (before == now) continue;

    const auto remembered = memory.hubs.find(settings.hubs[index].name);
    const bool is_known = remembered != memory.hubs.end();
    if (!now.has_record || (now.claim && election::named_by(settings, *now.claim) != index)) {
      hub.promoted.reset();
    } else if (now.claim && (!is_known || remembered->second.claim != now.claim)) {
      hub = {now, seen.claimed, !is_known};
    } else if (!now.claim && !before) {  // a relocation makes the record after it has copied the sources
      hub = {now, WriteStamp{seen.claimed.version, seen.created.seconds}, true};
    } else if (!now.claim && !now.relocating && (!before->has_record || before->relocating)) {
      hub = {now, WriteStamp{seen.claimed.version, WriteStamp::latest}};
    }
  }
}

std::optional<WriteStamp> Promotions::take(const election::Decision& decision) {
  if (decision.starting) return std::nullopt;
  const auto promoted = decision.active ? std::exchange(hubs_[*decision.active].promoted, std::nullopt) : std::nullopt;
  for (Hub& hub : hubs_) {
    if (hub.may_be_old) hub = {hub.standing};
  }
  return promoted;
}

}  // namespace hubtether::daemon
