#include "hubtether/hub/monitor.h"

namespace hubtether::hub {

constexpr Duration longest_retry = 9s;  // with jitter, under 10 s

Duration first_retry(Duration poll_interval) { return std::clamp<Duration>(poll_interval / 2, 100ms, 5s); }

HubMonitor::HubMonitor(Settings settings, kube::Client& client, Callbacks callbacks, Scope& parent)
    : settings_(std::move(settings)), client_(client), callbacks_(std::move(callbacks)), scope_(parent) {
  scope_.spawn(poll());
  scope_.spawn(kube::watch(client_, settings_.record, *this, first_retry(settings_.poll_interval), scope_.token()));
}

void HubMonitor::read_after(Sequence sequence) {
  wanted_after_ = std::max(wanted_after_, sequence);
  if (wanted_after_ > last_started_) wake_.notify();
}

// Losing one API server of several is no outage, so each gets its turn before the hub counts as unreachable.
Task<Reading> HubMonitor::read_any_address() {
  const bool was_unreachable = client_.is_held_off();
  for (std::size_t tried = 1;; ++tried) {
    Reading reading = co_await read_record(client_, settings_.record, settings_.timeout, scope_.token());
    if (!reading.error || scope_.stopped()) co_return reading;
    const bool is_silent = reading.error->fault == Fault::network;
    const bool is_busy = client_.pause_left({.urgent = true}) > 0s;
    const bool is_broken = reading.error->status >= 500 && !is_busy;
    if (is_silent || is_busy || is_broken) {
      client_.hold_off();
    } else if (client_.is_held_off() && reading.error->fault != Fault::replaced) {
      client_.recover();  // it may refuse the record, and still have an update that mends that
    }
    if (is_silent) client_.doubt(settings_.timeout);
    if (is_broken) client_.reset(settings_.timeout);  // a balancer may have a better server
    const bool has_another =
        (is_silent || is_broken) && !was_unreachable && tried < client_.transport().address_count();
    if (!has_another && reading.error->fault != Fault::replaced) co_return reading;
  }
}

Task<> HubMonitor::poll() {
  for (bool was_failing = false; !scope_.stopped();) {
    const MonoTime began = runtime::now();
    last_started_ = callbacks_.next_sequence();
    const bool saw_complete = std::exchange(saw_complete_, false);
    Reading reading = co_await read_any_address();
    if (scope_.stopped()) break;
    reading.observation.started = last_started_;
    reading.observation.finished = callbacks_.next_sequence();
    reading.observation.saw_complete |= saw_complete;
    const bool failing = reading.error.has_value();
    if (!failing && (was_failing || client_.is_held_off())) client_.recover();
    was_failing = failing;
    compare_with_watch(reading);
    callbacks_.read(std::move(reading), runtime::now() - began);

    const Duration pause = failing ? client_.pause_left({.urgent = true}) : 0s;
    Duration interval = failing ? std::min(settings_.poll_interval, longest_retry) : settings_.poll_interval;
    // A hub that has asked for a pause gets half the polls, as far as backoff may go, and never more than at rest.
    if (pause > 0s) interval = std::max(settings_.poll_interval, std::min(2 * interval, longest_retry));
    // Jitter only lengthens the interval, so a fleet drifts apart and no agent polls more often than it was told to.
    const MonoTime next = began + runtime::jitter(interval, interval * 11 / 10);
    if (pause > 0s) co_await runtime::sleep(pause, scope_.token());
    co_await wait_until(next);
  }
}

// Or until a read is wanted.
Task<> HubMonitor::wait_until(MonoTime next_poll) {
  while (!scope_.stopped() && wanted_after_ < last_started_ && runtime::now() < next_poll) {
    if (watch_overdue_at_ && runtime::now() >= *watch_overdue_at_) {
      watch_overdue_at_.reset();
      client_.reset(settings_.timeout);
    }
    co_await wake_.wait(scope_.token(), std::min(next_poll, watch_overdue_at_.value_or(next_poll)) - runtime::now());
  }
}

bool HubMonitor::watch_agrees() const {
  return watched_.empty() ? read_version_.empty() : watched_.size() == 1 && watched_.begin()->second == read_version_;
}

// A watch that stays silent about a version that a read has shown is dead, and the hub's other watches may be too.
void HubMonitor::compare_with_watch(const Reading& reading) {
  if (reading.error || reading.observation.answer == election::Observation::Answer::ambiguous)
    return watch_overdue_at_.reset();
  read_version_ = version_of(reading.object);
  read_record_ = reading.observation.record;
  if (!watching_ || watch_agrees()) {
    watch_overdue_at_.reset();
  } else if (!watch_overdue_at_) {
    watch_overdue_at_ = runtime::now() + settings_.timeout;
  }
}

void HubMonitor::note(const Json& object, bool deleted) {
  const election::Record record = election::read_record(object);
  saw_complete_ |= record.complete();
  if (deleted || is_terminating(object)) {
    watched_.erase(name_of(object));
  } else {
    watched_[name_of(object)] = version_of(object);
  }
  callbacks_.watched(record);
}

void HubMonitor::list_finished(const std::string& /*version*/) {
  watching_ = true;
  if (!watch_agrees()) read_now();
}

void HubMonitor::changed(Json object, bool deleted) {
  note(object, deleted);
  watch_overdue_at_.reset();
  if (!watched_.empty() && watch_agrees()) return;  // a read was first
  // Others may write to the record all the time, and no read would ever be current. So only a change that could stop
  // the writes holds them back.
  if (deleted || is_terminating(object) || election::read_record(object).essence() != read_record_.essence()) {
    callbacks_.outdated();
  }
  read_now();
}

void HubMonitor::interrupted(const Error& why) {
  const bool was_watching = std::exchange(watching_, false);
  watch_overdue_at_.reset();
  if (was_watching && !kube::is_routine(why)) read_now();  // the hub may be down: find out now
}

}  // namespace hubtether::hub
