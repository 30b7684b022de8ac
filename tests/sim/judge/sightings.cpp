#include "judge/sightings.h"

namespace hubtether::sim {

void Sightings::answered(const Exchange& exchange, const Answer& answer) {
  if (exchange.server == worker || !answer.ok()) return;
  Heard& heard = heard_.at(exchange.server);
  const Verb verb = exchange.call->verb;
  if (exchange.topic == Topic::bundles && verb == Verb::list && !answer.has_more_pages) heard.bundles = answer.revision;
  if (exchange.topic != Topic::record || verb != Verb::get) return;
  if (heard.record == nullptr || heard.record->serial < answer.objects.front()->serial)
    heard.record = answer.objects.front();
}

void Sightings::notified(const Exchange& exchange, const Version& change) {
  if (exchange.topic == Topic::bundles) heard_.at(exchange.server).bundles = change.serial;
}

void Sightings::report(const ShownStatus& status) {
  // The phase is shown only once it is stored, but a switch is listed at once.
  const bool is_shown = status.switches.empty() || status.switches.back().second == status.active;
  if (is_shown) shown_switch_ = status.switched_at;
  const bool is_switching = !is_shown && status.switched_at != shown_switch_;
  if (!is_switching && !status.active) return;
  const HubId hub = is_switching ? status.switches.back().second : *status.active;
  const Heard& heard = heard_.at(hub);
  if (heard.record == nullptr || heard.bundles == 0 || reported_ == std::pair(hub, heard)) return;
  reported_ = {hub, heard};
  check_.sighted(hub, *heard.record, caches_.sources(hub, Topic::bundles), heard.bundles);
}

}  // namespace hubtether::sim
