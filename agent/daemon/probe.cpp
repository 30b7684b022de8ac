#include "hubtether/daemon/probe.h"

#include <fmt/core.h>

#include "hubtether/core/text.h"
#include "hubtether/rules/objects.h"

namespace hubtether::daemon {
namespace {

using Answer = election::Observation::Answer;

constexpr Duration longest_retry = 9s;  // with jitter, under 10 s

Reading failed_reading(Error error) {
  const Answer answer = error.fault == Fault::certificate ? Answer::bad_certificate
                        : error.fault == Fault::credential || error.status == 401 || error.status == 403
                            ? Answer::unauthorized
                            : Answer::unreachable;
  return {{.answer = answer, .detail = error.message}, nullptr, std::move(error)};
}

Task<Result<std::vector<Json>>> find_records(kube::Client& hub, const config::Record& record, Duration timeout,
                                             Stop stop) {
  const auto resource = co_await hub.discover(record.api_version, record.kind, stop, timeout, true);
  if (!resource) co_return fail(resource.error());
  if (resource->namespaced && record.ns.empty()) co_return fail(record.kind + " is namespaced: set cluster.namespace");
  std::vector<Json> found;
  if (record.name.empty()) {
    const auto keep = [&](Json object) {
      if (found.size() < 10) found.push_back(std::move(object));
      return Result<>();
    };
    const auto listed = co_await kube::list(hub, *resource, query_for(record), keep, stop, timeout, true);
    co_return listed.map([&](const std::string&) { return std::move(found); });
  }
  auto object =
      co_await hub.call({.path = resource->path(record.ns, record.name), .timeout = timeout, .urgent = true}, stop);
  if (!object && object.error().fault != Fault::not_found) co_return fail(object.error());
  if (object && (rules::name_of(*object) != record.name || text_at(*object, "kind") != record.kind)) {
    co_return fail("the answer is not the record");
  }
  if (object) found.push_back(std::move(*object));
  co_return found;
}

}  // namespace

kube::Query query_for(const config::Record& record) {
  return {record.api_version, record.kind, record.ns, record.label_selector, record.name};
}

Duration hub_retry(const config::Election& election) {
  return std::clamp<Duration>(election.poll_interval / 2, 100ms, 5s);
}

Task<Reading> read_record(kube::Client& hub, const config::Record& record, Duration timeout, Stop stop) {
  auto found = co_await find_records(hub, record, timeout, stop);
  if (!found) co_return failed_reading(found.error());
  Reading reading;
  election::Observation& seen = reading.observation;
  std::vector<std::string> names;
  for (Json& object : *found) {
    if (rules::is_terminating(object)) {
      seen.saw_complete |= election::read_record(object).complete();
    } else {
      names.push_back(rules::name_of(object));
      reading.object = std::move(object);
    }
  }
  if (names.size() == 1) {
    seen.answer = Answer::record;
    seen.record = election::read_record(reading.object);
    co_return reading;
  }
  reading.object = nullptr;
  seen.answer = names.empty() ? Answer::gone : Answer::ambiguous;
  if (!names.empty()) {
    seen.detail = fmt::format("more than one {} matches {}: {}", record.kind, record.label_selector, join(names, ", "));
  } else if (record.name.empty()) {
    seen.detail = fmt::format("no {} matches {}", record.kind, record.label_selector);
  } else {
    seen.detail =
        fmt::format("{} {} {}", record.kind, record.name, found->empty() ? "does not exist" : "is being deleted");
  }
  co_return reading;
}

std::vector<std::string> claim_warnings(const config::Config& config, const Json& record,
                                        const std::function<std::string(std::size_t)>& ca_of) {
  const Json stored = election::stored_claim(record);
  const auto claim = election::parse_claim(stored);
  const auto named = claim ? election::named_by(config.election_settings(), *claim) : std::nullopt;
  std::vector<std::string> warnings;
  if (!named) return warnings;
  const config::Hub& hub = config.hubs[*named];
  if (const std::string endpoint = hub.access.route.endpoint.str(); !same_endpoint(claim->endpoint, endpoint)) {
    warnings.push_back(fmt::format("the claim gives {} the endpoint \"{}\"; the config's {} is used", hub.name,
                                   claim->endpoint, endpoint));
  }
  const std::string& bundle = text_at(stored, "caBundle");
  const std::string ca = ca_of(*named);
  if (!bundle.empty() && !ca.empty() && !net::share_a_certificate(base64_decode(bundle).value_or(""), ca)) {
    warnings.push_back("the claim's caBundle differs from " + hub.name + "'s configured CA, which is used");
  }
  return warnings;
}

Probe::Probe(const config::Config& config, std::size_t hub, kube::Client& client, sync::Gate& gate, Callbacks callbacks,
             net::Scope& parent)
    : config_(config), hub_(hub), client_(client), gate_(gate), callbacks_(std::move(callbacks)), scope_(parent) {
  scope_.spawn(poll());
  scope_.spawn(kube::watch(client_, query_for(config.record), *this, hub_retry(config.election), scope_.token()));
}

void Probe::read_after(Tick tick) {
  wanted_after_ = std::max(wanted_after_, tick);
  if (wanted_after_ > last_started_) wake_.notify();
}

// Losing one API server of several is no outage, so each gets its turn before the hub counts as unreachable.
Task<Reading> Probe::read_any_address() {
  for (std::size_t tried = 1;; ++tried) {
    Reading reading = co_await read_record(client_, config_.record, config_.election.timeout, scope_.token());
    const bool suspect = reading.error && (reading.error->fault == Fault::network || reading.error->status >= 500);
    const bool replaced = reading.error && reading.error->fault == Fault::replaced;
    if (suspect) client_.reset();
    const bool again = replaced || (suspect && tried < client_.http().address_count());
    if (!again || scope_.stopped()) co_return reading;
  }
}

Task<> Probe::poll() {
  for (bool was_failing = false; !scope_.stopped();) {
    const Moment began = Clock::now();
    last_started_ = gate_.tick();
    const bool saw_complete = std::exchange(saw_complete_, false);
    Reading reading = co_await read_any_address();
    if (scope_.stopped()) break;
    reading.observation.started = last_started_;
    reading.observation.finished = gate_.tick();
    reading.observation.saw_complete |= saw_complete;
    const bool failing = reading.error.has_value();
    if (std::exchange(was_failing, failing) && !failing) client_.recover();
    compare_with_watch(reading);
    callbacks_.read(std::move(reading), Clock::now() - began);

    // Jitter only lengthens the interval, so a fleet drifts apart and no agent polls more often than it was told to.
    const Duration interval =
        failing ? std::min(config_.election.poll_interval, longest_retry) : config_.election.poll_interval;
    const Moment next = began + jitter(interval, interval * 11 / 10);
    if (failing && client_.pause_left() > 0s) co_await net::sleep(client_.pause_left(), scope_.token());
    while (!scope_.stopped() && wanted_after_ < last_started_ && Clock::now() < next) {
      if (watch_overdue_at_ && Clock::now() >= *watch_overdue_at_) {
        watch_overdue_at_.reset();
        client_.reset();
      }
      co_await wake_.wait(scope_.token(), std::min(next, watch_overdue_at_.value_or(next)) - Clock::now());
    }
  }
}

bool Probe::watch_agrees() const {
  return watched_.empty() ? read_version_.empty() : watched_.size() == 1 && watched_.begin()->second == read_version_;
}

// A watch that stays silent about a version that a read has shown is dead, and the hub's other watches may be too.
void Probe::compare_with_watch(const Reading& reading) {
  if (reading.error || reading.observation.answer == Answer::ambiguous) return watch_overdue_at_.reset();
  read_version_ = text_at(reading.object, "metadata", "resourceVersion");
  read_record_ = reading.observation.record;
  if (!watching_ || watch_agrees()) {
    watch_overdue_at_.reset();
  } else if (!watch_overdue_at_) {
    watch_overdue_at_ = Clock::now() + config_.election.timeout;
  }
}

void Probe::note(const Json& object, bool deleted) {
  const election::Record record = election::read_record(object);
  saw_complete_ |= record.complete();
  if (deleted || rules::is_terminating(object)) {
    watched_.erase(rules::name_of(object));
  } else {
    watched_[rules::name_of(object)] = text_at(object, "metadata", "resourceVersion");
  }
  callbacks_.watched(record);
}

void Probe::list_started(const kube::Resource& /*resource*/) { watched_.clear(); }
void Probe::listed(Json object) { note(object, false); }

void Probe::list_finished() {
  watching_ = true;
  if (!watch_agrees()) read_after(gate_.tick());
}

void Probe::changed(Json object, bool deleted) {
  note(object, deleted);
  watch_overdue_at_.reset();
  if (!watched_.empty() && watch_agrees()) return;  // a read was first
  // Others may write to the record all the time. Only what could change the decision holds writes back.
  if (deleted || rules::is_terminating(object) || election::read_record(object) != read_record_)
    gate_.record_changed(hub_);
  read_after(gate_.tick());
}

void Probe::interrupted(const Error& why) {
  const bool was_watching = std::exchange(watching_, false);
  watch_overdue_at_.reset();
  if (was_watching && !kube::is_routine(why)) read_after(gate_.tick());  // the hub may be down: find out now
}

}  // namespace hubtether::daemon
