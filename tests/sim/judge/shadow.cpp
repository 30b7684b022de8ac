#include "judge/shadow.h"

#include "judge/status.h"

namespace hubtether::sim {
namespace {

constexpr Duration longest_unreported_blindness = 11s;
constexpr Duration rest_interval = 1s;

}  // namespace

Shadow::Shadow(Judge& judge, Writer writer, std::function<ShownStatus()> read_status)
    : judge_(judge),
      world_(judge.world()),
      writer_(writer),
      read_status_(std::move(read_status)),
      caches_(world_, judge.history()),
      hold_timers_(world_, judge.absences(), judge.time_followed(), caches_) {}

const ShownStatus& Shadow::status() {
  if (!status_is_stale_) return status_;
  const ShownStatus before = std::exchange(status_, read_status_());
  status_is_stale_ = status_is_checked_ = false;
  if (status_.active && status_.active != before.active) {
    active_since_ = world_.now();
    prunes_->follow(*status_.active);
  }
  if (status_.switched_at && status_.switched_at != before.switched_at) prunes_->switched();
  if (status_.frozen && !before.frozen) world_.outcome.count(Event::freeze);
  if (status_.leader && !status_.active && before.active) world_.outcome.count(Event::search);
  if (status_.pinned() && !before.pinned()) world_.outcome.count(Event::pin);
  if (status_.paused && !before.paused) world_.outcome.count(Event::pause);
  for (const Key key : status_.held_rollbacks) {
    if (!before.held_rollbacks.contains(key)) world_.outcome.count(Event::rollback_held);
  }
  if (witness_ && leads()) witness_->shown(status_);
  return status_;
}

const ShownStatus& Shadow::present_status() {
  status_changed();
  return status();
}

// What the agent hears.

void Shadow::issued(const Exchange& exchange) {
  quiescence_.issued(exchange);
  rest_.issued(exchange);
  if (exchange.topic != Topic::record || !election_) return;
  election_->issued(exchange);
  has_led_since_load_ = true;  // a renewal that arrives at the last moment saves the session
}

void Shadow::answered(Exchange& exchange, const Answer& answer) {
  const Call& call = *exchange.call;
  exchange.status = answer.status;
  caches_.answered(exchange, answer);
  if (sightings_) sightings_->answered(exchange, answer);
  if (exchange.server != worker && witness_ && leads()) tell_witness(exchange, answer);
  if (exchange.topic == Topic::state) {
    status_changed();
    if (call.verb == Verb::get && (answer.ok() || answer.status == 404)) state_loaded(answer.ok());
  } else if (exchange.topic == Topic::record && election_) {
    election_->answered(exchange, answer);
    if (call.verb == Verb::get && answer.ok()) note_record(exchange.server, *answer.objects.front());
    if (sightings_ && !quiescence_.holds(world_.now())) status_changed();  // it may switch while a store hangs
  } else if (exchange.topic == Topic::requests && call.verb == Verb::list && answer.ok()) {
    hold_timers_.hear_requests(answer.objects);
  } else if (exchange.topic == Topic::copies && call.writes() && answer.ok()) {
    applies_->succeeded(exchange, *answer.objects.front());
    if (call.verb == Verb::remove) prunes_->succeeded(*answer.objects.front());
  }
}

void Shadow::notified(const Exchange& exchange, const Version& change) {
  caches_.notified(exchange, change);
  if (sightings_) sightings_->notified(exchange, change);
  if (exchange.topic != Topic::lease) rest_.heard(exchange.server, world_.now());
  if (exchange.server != worker && is_feed(exchange.topic) && leads()) witness_->watched(exchange.server, change);
  if (exchange.topic == Topic::record && election_) election_->watched(exchange.server, change);
  if (exchange.topic == Topic::requests) hold_timers_.hear_requests({&change});
}

void Shadow::ended(const Exchange& exchange, bool called_off) {
  quiescence_.ended(exchange, world_.now());
  rest_.ended(exchange, called_off, world_.now());
  caches_.ended(exchange);
  if (exchange.topic == Topic::record && election_ && exchange.status == 0 && !called_off) election_->failed(exchange);
}

// What the hubs have answered outlasts a reload, but not the loss of the Lease.
void Shadow::state_loaded(bool was_there) {
  if (!was_there) add(judge_.stored_recollections(), {});
  if (!was_there && world_.store(worker).latest(state_address()) != nullptr) world_.outcome.count(Event::state_lost);
  if (!has_led_since_load_) election_.emplace(world_, judge_.stored_recollections());
  has_led_since_load_ = true;
  election_->state_loaded();
  caches_.expect_first_lists();
  applies_.emplace(judge_);
  prunes_.emplace(judge_, caches_);
  witness_.emplace(judge_, caches_, was_there);
  if (world_.setup.apps > 0) sightings_.emplace(judge_.revisions(), caches_);
  if (!was_there) judge_.revisions().state_lost();
  status_ = {};
}

void Shadow::tell_witness(const Exchange& exchange, const Answer& answer) {
  const Verb verb = exchange.call->verb;
  if (is_feed(exchange.topic) && verb == Verb::list && answer.ok()) witness_->listed(exchange.server, answer);
  if (exchange.topic != Topic::record || verb != Verb::get || (!answer.ok() && answer.status != 404)) return;
  const Version* record = answer.ok() ? answer.objects.front() : nullptr;
  if (!witness_->is_news(exchange.server, record)) return;
  present_status();
  witness_->read(exchange.server, record);
  rest_.heard(exchange.server, world_.now());
}

// What went with an earlier record was not deleted for this worker's sake.
void Shadow::note_record(HubId hub, const Version& record) {
  if (records_born_.at(hub) != record.born) prunes_->forget_deletions(hub);
  records_born_.at(hub) = record.born;
}

void Shadow::reloading() {
  world_.outcome.count(Event::reload);
  quiescence_.reloading(world_.now());
  if (election_) election_->reloading();
}

// What the agent sends.

Shadow::OnStored Shadow::sending(Exchange& exchange) {
  const Call& call = *exchange.call;
  const auto unchecked = [](const Version&) {};
  exchange.sent_at = world_.now();
  if (!call.writes() || exchange.topic == Topic::lease) return unchecked;
  world_.outcome.count(Event::write_sent);
  world_.outcome.require(world_.lease_holder() == writer_, Invariant::one_writer, "agent-", writer_,
                         " sent a write without the Lease");
  if (exchange.server == worker && exchange.topic != Topic::copies) return unchecked;  // its state, Events or requests
  const std::optional<HubId> hub = check_phase(exchange);
  if (!hub || exchange.topic != Topic::copies) return unchecked;  // a ClusterSync

  Write write{.hub = *hub, .key = key_of(call.query), .pinned = status_.pinned()};
  hold_timers_.count_until_now();
  is_shipped(write.key) ? check_shipment(write, call) : check_change(write, exchange);
  return [&judge = judge_, write](const Version& stored) { judge.check_stored(write, stored); };
}

void Shadow::check_change(Write& write, const Exchange& exchange) {
  const Call& call = *exchange.call;
  if (call.verb == Verb::remove) write.cause = prunes_->check(write, call);
  if (call.verb == Verb::apply) write.cause = applies_->check(write, exchange);
  write.last_known_own = applies_->sent(exchange);
  if (exchange.server == worker && call.verb == Verb::remove) write.change = witness_->writing(write.key, std::nullopt);
  if (exchange.server == worker && call.verb == Verb::apply) {
    write.change = witness_->writing(write.key, Copy::from_json(call.body).as_content());
  }
}

void Shadow::check_shipment(Write& write, const Call& call) {
  if (call.verb != Verb::apply && call.verb != Verb::remove) return;
  world_.outcome.require(call.verb == Verb::apply || caches_.watches_sources(write.hub), Invariant::deletion, "object ",
                         write.key, " was pruned while a watch on ", server_name(write.hub), " was not open");
  witness_->follow();
  sightings_->report(status_);
  write.shipment = judge_.revisions().writing(write.hub, call);
  write.cause = write.shipment->cause;
}

// Returns the hub for which the write leaves.
std::optional<HubId> Shadow::check_phase(const Exchange& exchange) {
  const std::optional<HubId> hub = present_status().active;  // a write may be the first sign of a decision
  if (!hub || (exchange.server != worker && exchange.server != hub)) {
    world_.outcome.require(false, Invariant::phase, "a write went to ", server_name(exchange.server),
                           " for a hub that is not the chosen one");
    return std::nullopt;
  }
  election_->confirm(status_);
  if (const char* objection = election_->reason_not_to_write(*hub, status_.pinned())) {
    world_.outcome.require(false, Invariant::phase, "a write left for ", server_name(*hub), ", which ", objection);
  }
  world_.outcome.require(!is_paused(world_), Invariant::phase, "a write left during a pause");
  return hub;
}

// Between events.

void Shadow::idle() {
  if (!election_) return;
  has_led_since_load_ &= status().leader;
  if (sightings_ && leads()) sightings_->report(status_);
  const bool settled = leads() && has_led_since_load_ && quiescence_.holds(world_.now());
  if (settled) settle();
  for (const HubId hub : world_.setup.hubs) {
    const auto& record = election_->reading(hub).record;
    const bool may_follow = !settled || (status_.follows(hub) && !status_.pinned());
    hold_timers_.run(hub, leads() && may_follow && record && !record->frozen());
  }
}

// The agent has nothing left to store, so from here on it answers for all that it has heard.
void Shadow::settle() {
  election_->confirm(status_);
  election_->commit();
  if (!status_is_checked_) check_status(world_, status_);
  status_is_checked_ = true;

  // A hub that is merely silent keeps the deletions that it has shown.
  for (const HubId hub : world_.setup.hubs) {
    const Reading& reading = election_->reading(hub);
    if (status_.active ? status_.active != hub : reading.answered && !reading.in_doubt) prunes_->forget_deletions(hub);
  }
  if (!status_.active) return;
  hold_timers_.commit(*status_.active);
  check_blindness_is_shown(*status_.active);
  check_holds();
}

void Shadow::check_holds() {
  const auto is_at_rest = [this](ServerId server) {
    const bool knows_record =
        server == worker || !witness_->is_news(server, world_.store(server).find(record_address()));
    return rest_.holds(server, world_.now()) && knows_record && caches_.is_current(server);
  };
  const HubId active = *status_.active;
  if (status_.frozen || world_.now() < holds_checked_at_ + rest_interval) return;
  if (!is_at_rest(active) || !is_at_rest(worker)) return;
  holds_checked_at_ = world_.now();
  if (!present_status().follows(active)) return;  // the end of a hold need not be announced
  witness_->at_rest(active);
  if (judge_.holds_checked_at() == world_.now()) judge_.revisions().at_rest(active, status_.held_rollbacks);
  for (const HubId hub : world_.setup.hubs) {
    if (hub != active && is_at_rest(hub)) witness_->at_rest(hub);
  }
}

void Shadow::check_blindness_is_shown(HubId active) {
  const MonoTime blind_since = std::min(caches_.unwatched_since(active), caches_.unwatched_since(worker));
  if (world_.now() - std::max(blind_since, active_since_) < longest_unreported_blindness) return;
  world_.outcome.require(status_.rule_has_error || read_status_().rule_has_error, Invariant::status,
                         "a watch on the sources has not been open for 10 s, and no rule shows an error");
}

}  // namespace hubtether::sim
