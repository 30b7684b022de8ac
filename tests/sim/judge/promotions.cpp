#include "judge/promotions.h"

namespace hubtether::sim {
namespace {

bool is_plain(const Version* version) {
  if (version == nullptr || !version->exists) return false;
  const Record record = Record::from_json(version->object);
  return !record.claim && record.relocation == Relocation::none;
}

// A claim may vanish and come back.
Serial first_with_claim(const Version* version, const Claim& claim) {
  Serial first = version->serial;
  for (; version != nullptr; version = version->previous) {
    if (Record::from_json(version->object).claim == claim) first = version->serial;
  }
  return first;
}

Serial first_plain(const Version* version) {
  while (is_plain(version->previous)) version = version->previous;
  return version->serial;
}

// When a relocation that brought the record, with the old hub's claim in it, ended; or 0.
Serial arrival_of(const Version* version, const Claim& claim) {
  for (; version->previous != nullptr && version->previous->exists; version = version->previous) {
    const Record record = Record::from_json(version->object);
    if (record.claim != claim || record.relocation != Relocation::none) break;
    if (Record::from_json(version->previous->object).relocation == Relocation::incoming) return version->serial;
  }
  return 0;
}

}  // namespace

Promotions::Promotions(World& world, PromotionDates& dates) : world_(world), dates_(dates), started_(world.now()) {
  if (!dates_.elected) return;
  dates_.elected->left = dates_.elected->promoted;
  Serial& earliest = dates_.hubs.at(dates_.elected->hub).earliest;
  earliest = std::min(earliest, dates_.elected->promoted);
}

void Promotions::read(HubId hub, const Version* record) {
  note_cause(hub, record);
  note_promotion(hub, record);
  last_read_.at(hub) = record;
}

void Promotions::note_promotion(HubId hub, const Version* version) {
  PromotionDates::OfHub& known = dates_.hubs.at(hub);
  const auto claim = version != nullptr ? Record::from_json(version->object).claim : std::nullopt;
  if (claim) known.claim = claim;
  if (version == nullptr || claim) {
    known.read = !claim ? 0 : claim->hub == hub ? first_with_claim(version, *claim) : arrival_of(version, *claim);
  } else if (is_plain(version) && (known.read == 0 || known.read == known.used)) {
    known.read = first_plain(version);
  }
  if (known.read > known.used) known.earliest = std::min(known.earliest, known.read);
}

void Promotions::note_cause(HubId hub, const Version* version) {
  std::optional<Serial>& cause = causes_.at(hub);
  const Record record = version != nullptr ? Record::from_json(version->object) : Record{};
  const std::optional<Claim>& known = dates_.hubs.at(hub).claim;
  const auto& before = last_read_.at(hub);
  if (world_.setup.claims ? record.names(hub) && known && record.claim != known
                          : is_plain(version) && before && !is_plain(*before)) {
    cause = version->serial;
  } else if (!record.names(hub) && (world_.setup.claims || !is_plain(version))) {
    cause.reset();
  }
}

void Promotions::listed(HubId hub, const Answer& answer) {
  if (hub != switched_to_ || is_dated_by_record_) return;
  const Json list = parse_json(answer.body).value_or(Json());
  latest_ = world_.store(hub).revision_of(text_at(list, "metadata", "resourceVersion"));
}

void Promotions::shown(const ShownStatus& status) {
  if (status.pin) causes_ = {};
  if (!status.switched_at || status.switched_at == switched_at_) return;
  const HubId to = status.switches.back().second;
  const bool is_own = *status.switched_at > Timeline::wall_time(started_);
  const bool is_only_switch = switched_to_ ? switched_to_ != to : status.switches.size() == 1;
  switched_at_ = status.switched_at;
  switched_to_ = to;
  const std::pair key{to, switched_at_->seconds};
  if (is_own) {
    is_dated_by_record_ = is_only_switch && causes_.at(to);
    dates_.latest.erase(key);
    if (is_dated_by_record_) dates_.latest[key] = *causes_.at(to);
    causes_.at(other(to)).reset();
  }
  causes_.at(to).reset();
  const auto found = dates_.latest.find(key);
  latest_ = found != dates_.latest.end() ? std::optional(found->second) : std::nullopt;
}

void Promotions::commit(HubId active, bool pinned) {
  if (switched_at_ && latest_) dates_.latest[{active, switched_at_->seconds}] = *latest_;
  causes_.at(active).reset();
  PromotionDates::OfHub& followed = dates_.hubs.at(active);
  followed.used = std::max(followed.used, followed.read);
  PromotionDates::OfHub& standby = dates_.hubs.at(other(active));
  if (!pinned) dates_.elected = {active, followed.earliest, world_.store(active).revision()};
  const bool is_elected = dates_.elected && dates_.elected->hub == other(active);
  const Serial unpromoted = is_elected ? dates_.elected->left : world_.store(other(active)).revision();
  standby.earliest = standby.read > standby.used ? standby.read : unpromoted;
}

}  // namespace hubtether::sim
