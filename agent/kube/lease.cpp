#include "hubtether/kube/lease.h"

#include <unistd.h>

#include <array>

#include "hubtether/core/digest.h"

namespace hubtether::kube {
namespace {

constexpr const char* note_annotation = "hubtether.io/status";
constexpr Duration lease_timeout = 3s;

// Two processes on one host, or one process after a restart, must not pass for each other.
std::string own_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string(host.data()) + "_" + random_hex(12);
}

const std::string& version_of(const Json& object) { return text_at(object, "metadata", "resourceVersion"); }

}  // namespace

Lease::Lease(Client& worker, std::string ns, Callbacks callbacks, net::Scope& parent)
    : worker_(worker), ns_(std::move(ns)), callbacks_(std::move(callbacks)), scope_(parent), clock_(own_identity()) {
  scope_.spawn(watch(worker_, {leases.api_version, leases.kind, ns_, "", name}, *this, local_retry, scope_.token()));
}

const std::string& Lease::holder_note() const { return text_at(stored_, "metadata", "annotations", note_annotation); }

// A deleted Lease is not a free one: its holder may not know yet, so the wait for it runs on.
void Lease::take(Json lease) {
  stored_ = std::move(lease);
  if (!stored_.is_null()) {
    clock_.observe(text_at(stored_, "spec", "holderIdentity"), text_at(stored_, "spec", "renewTime"), Clock::now());
  }
  wake_.notify();
  callbacks_.changed();
}

void Lease::list_started(const Resource& /*resource*/) { listed_ = nullptr; }
void Lease::listed(Json object) { listed_ = std::move(object); }

void Lease::list_finished() {
  watching_ = true;
  problem_.clear();
  // A holder's own writes tell it more than a list that may have begun before them.
  if (!clock_.holds(Clock::now())) take(std::exchange(listed_, nullptr));
}

void Lease::changed(Json object, bool deleted) {
  if (!stored_.is_null() && !is_later(version_of(object), version_of(stored_))) return;
  if (deleted) renew_soon();
  take(deleted ? Json() : std::move(object));
}

void Lease::interrupted(const Error& why) {
  watching_ = false;
  if (is_routine(why)) return;
  problem_ = why.message;
  callbacks_.changed();
}

Task<> Lease::reread(Stop stop) {
  auto lease = co_await worker_.call({.path = leases.path(ns_, name), .timeout = lease_timeout, .urgent = true}, stop);
  if (lease || lease.error().fault == Fault::not_found) take(lease.value_or(Json()));
}

Task<Result<>> Lease::write(bool releasing, Duration timeout, Stop stop) {
  const bool exists = !stored_.is_null();
  Json lease = exists ? stored_ : Json{{"apiVersion", leases.api_version}, {"kind", leases.kind}};
  lease["metadata"]["name"] = name;
  lease["metadata"].erase("managedFields");
  lease["metadata"]["annotations"][note_annotation] = releasing ? "" : callbacks_.note();
  Json& spec = lease["spec"];
  spec["renewTime"] = format_instant(Instant::now(), 6);
  if (text_at(spec, "holderIdentity") != clock_.identity()) {
    spec["acquireTime"] = spec["renewTime"];
    spec["leaseTransitions"] = exists ? integer(at(spec, "leaseTransitions")) + 1 : 0;
  }
  spec["holderIdentity"] = releasing ? "" : clock_.identity();
  spec["leaseDurationSeconds"] = LeaseClock::duration / 1s;

  const Moment sent = Clock::now();
  renew_at_ = sent + LeaseClock::renew_every;
  auto written = co_await worker_.call({.method = exists ? "PUT" : "POST",
                                        .path = leases.path(ns_, exists ? name : ""),
                                        .body = dump(lease),
                                        .timeout = timeout,
                                        .urgent = true},
                                       stop);
  if (written) {
    problem_.clear();
    // The watch may already have shown a later holder.
    const bool overtaken = clock_.holder() != clock_.identity() &&
                           is_later(version_of(stored_), version_of(*written)) &&
                           version_of(stored_) != version_of(lease);
    if (!overtaken && !releasing) clock_.renewed(sent);
    if (!overtaken) take(std::move(*written));
    co_return Result<>();
  }
  const Error& error = written.error();
  if (error.fault == Fault::network) worker_.reset();
  if (error.status == 409 || (exists && error.fault == Fault::not_found)) {
    co_await reread(stop);
  } else if (error.fault != Fault::stopped) {
    problem_ = error.message;
    callbacks_.changed();
  }
  co_return fail(error);
}

Task<bool> Lease::acquire(Stop stop) {
  for (int failures = 0; !stop.stop_requested();) {
    if (!watching_) {
      co_await wake_.wait(stop);
    } else if (const Duration wait = clock_.free_at() - Clock::now(); wait > 0s) {
      co_await wake_.wait(stop, wait);
    } else if (co_await write(false, lease_timeout, {}) && clock_.holds(Clock::now())) {
      co_return true;
    } else {
      co_await net::sleep(backoff(failures++, 100ms, 2s), stop);
    }
  }
  co_return false;
}

Task<> Lease::keep(Stop stop) {
  for (Moment now = Clock::now(); clock_.holds(now) && !stop.stop_requested(); now = Clock::now()) {
    if (now < renew_at_) {
      co_await wake_.wait(stop, std::min(renew_at_, clock_.write_until()) - now);
    } else if (!co_await write(false, std::min(lease_timeout, clock_.write_until() - now), stop)) {
      renew_at_ = Clock::now() + std::max<Duration>(250ms, std::min<Duration>(worker_.pause_left(), 2s));
    }
  }
}

void Lease::renew_soon() {
  renew_at_ = std::min(renew_at_, Clock::now() + 100ms);  // behind the writes of the switch that it reports
  wake_.notify();
}

Task<> Lease::release() {
  clock_.resign();
  // A renewal that was cut short may have been stored all the same, which makes the first attempt conflict.
  for (int attempt = 0; attempt < 2 && text_at(stored_, "spec", "holderIdentity") == clock_.identity(); ++attempt) {
    const auto released = co_await write(true, 1s, {});
    if (released || released.error().status != 409) break;
  }
}

}  // namespace hubtether::kube
