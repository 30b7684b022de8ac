#include "judge/election.h"

namespace hubtether::sim {
namespace {

bool is_part_of_read(const Exchange& exchange) {
  return exchange.call->verb == Verb::get || exchange.call->verb == Verb::discover;
}

std::string describe(const Reading& reading) {
  if (!reading.record) return reading.answered ? "has no record" : "is silent";
  return reading.record->claim ? sentence("names ", *reading.record->claim) : "has no claim";
}

}  // namespace

void ElectionCheck::state_loaded() {
  for (const Recollection& known : stored_) add(possible_, known);
  elect();
}

// A reload does not wait for a hub that hangs.
void ElectionCheck::reloading() {
  waited_for_.fill(true);
  elect();
}

void ElectionCheck::issued(const Exchange& exchange) {
  Serial& since = reading_since_.at(exchange.server);
  if (is_part_of_read(exchange) && since == 0) since = world_.timeline.serial();
}

void ElectionCheck::answered(const Exchange& exchange, const Answer& answer) {
  for (const Version* version : answer.objects) watched(exchange.server, *version);
  if (exchange.call->verb == Verb::get && answer.ok()) {
    read(exchange.server, true, Record::from_json(answer.objects.front()->object));
  } else if (exchange.call->verb == Verb::get && answer.status == 404) {
    read(exchange.server, true, std::nullopt);
  } else if (!answer.ok()) {
    failed(exchange);
  }
}

void ElectionCheck::failed(const Exchange& exchange) {
  const HubId hub = exchange.server;
  if (exchange.call->verb == Verb::get) return read(hub, false, std::nullopt);
  if (exchange.call->verb != Verb::discover) return;
  readings_.at(hub).in_doubt = readings_.at(hub).answered;
  waited_for_.at(hub) = true;
  elect();
}

void ElectionCheck::watched(HubId hub, const Version& version) {
  if (!Record::from_json(version.object).complete()) return;
  const Serial now = world_.timeline.serial();
  for (Recollection& known : possible_) known.hubs.at(hub).complete = now;
  for (const Recollection& known : possible_) add(stored_, known);
}

void ElectionCheck::read(HubId hub, bool answered, const std::optional<Record>& record) {
  Reading& reading = readings_.at(hub);
  const bool is_news = record != reading.record || reading.in_doubt;
  reading = {.record = record,
             .answered = answered,
             .started = std::exchange(reading_since_.at(hub), 0),
             .first_seen = is_news ? world_.timeline.serial() : reading.first_seen};
  waited_for_.at(hub) = true;
  elect();
}

bool ElectionCheck::has_waited_for_all() const {
  return std::ranges::all_of(world_.setup.hubs, [this](HubId hub) { return waited_for_.at(hub); });
}

void ElectionCheck::elect() {
  if (!has_waited_for_all()) return;
  possible_ = successors(possible_, readings_);
  for (const Recollection& known : possible_) add(stored_, known);
}

void ElectionCheck::confirm(const ShownStatus& status) {
  count_refusal(status);
  if (!status.active) return;
  world_.outcome.require(has_waited_for_all(), Invariant::election,
                         "a hub was chosen before all had answered or timed out");
  status.pinned() ? confirm_pin(*status.active) : confirm_choice(*status.active);
}

// A pin says nothing about the election, which goes on beneath it.
void ElectionCheck::confirm_pin(HubId hub) {
  const auto leaves_frozen = [&](const Recollection& known) {
    if (!known.followed || known.followed == hub) return false;
    const Reading& left = readings_.at(*known.followed);
    return left.record && left.record->frozen() && !left.record->complete() && !left.in_doubt;
  };
  world_.outcome.require(!std::ranges::all_of(possible_, leaves_frozen), Invariant::election, "a pin chose ",
                         server_name(hub), " while the followed hub was frozen");
}

void ElectionCheck::confirm_choice(HubId hub) {
  const auto is_ruled_out = [&](const Recollection& known) { return known.followed != hub; };
  if (std::ranges::all_of(possible_, is_ruled_out)) {
    const HubId left = possible_.front().followed.value_or(hub);
    const auto& remembered = possible_.front().followed_claim;
    return world_.outcome.require(false, Invariant::election, server_name(hub), ", which ", describe(readings_.at(hub)),
                                  ", was chosen over ", server_name(left), ", which ", describe(readings_.at(left)),
                                  " and was followed with ", remembered ? sentence(*remembered) : "no claim");
  }
  std::erase_if(possible_, is_ruled_out);
  std::erase_if(stored_, is_ruled_out);
  const auto& grounds = possible_.front().switched_by;
  if (confirmed_ && confirmed_ != hub && grounds) world_.outcome.count(*grounds);
  confirmed_ = hub;
}

void ElectionCheck::count_refusal(const ShownStatus& status) {
  const auto is_rival = [this](HubId hub) { return hub != confirmed_ && reading(hub).is_candidate(hub); };
  const bool refusing = !status.active && confirmed_ && std::ranges::any_of(world_.setup.hubs, is_rival);
  if (refusing && !refusing_) world_.outcome.count(Event::superseded_claim_refused);
  refusing_ = refusing;
}

const char* ElectionCheck::reason_not_to_write(HubId hub, bool pinned) const {
  const auto& record = reading(hub).record;
  if (!record) return "did not answer with the record";
  if (record->frozen()) return "is frozen";
  const auto has_conceded = [&](const Recollection& known) { return known.has_conceded(hub); };
  return !pinned && std::ranges::all_of(possible_, has_conceded) ? "has conceded" : nullptr;
}

}  // namespace hubtether::sim
