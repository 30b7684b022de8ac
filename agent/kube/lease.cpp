#include "hubtether/kube/lease.h"

#include <unistd.h>

#include <algorithm>
#include <array>

namespace hubtether::kube {
namespace {

constexpr Duration shortest_timeout = LeaseClock::renew_every,
                   longest_timeout = LeaseClock::write_window - LeaseClock::renew_every;

// Differs between two processes on one host, and after a restart.
std::string own_identity() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::string(host.data()) + "_" + runtime::random_hex();
}

// The map under `key`. Anything else that is there is replaced.
Json& section(Json& parent, const char* key) {
  Json& value = parent[key];
  if (!value.is_object()) value = Json::object();
  return value;
}

}  // namespace

Lease::Lease(Client& worker, std::string ns, Callbacks callbacks, Scope& parent)
    : worker_(worker),
      ns_(std::move(ns)),
      callbacks_(std::move(callbacks)),
      scope_(parent),
      clock_(own_identity()),
      timeout_(shortest_timeout) {
  scope_.spawn(watch(worker_, {leases.api_version, leases.kind, ns_, "", name}, *this, local_retry, scope_.token()));
}

const Json& Lease::stored() const {
  static const Json none;
  return find(name) != nullptr ? *find(name) : none;
}

// A deleted Lease is not a free one: its holder may not know yet, so the others keep waiting for it to expire.
void Lease::updated() {
  if (const Json* lease = find(name)) {
    clock_.observe(text_at(*lease, "spec", "holderIdentity"), text_at(*lease, "spec", "renewTime"), runtime::now());
  } else {
    renew_soon();
  }
  wake_.notify();
  callbacks_.changed();
}

void Lease::list_started(const Resource& resource) {
  Cache::list_started(resource);
  list_started_at_ = runtime::now();
}

void Lease::synced() {
  watching_ = true;
  timeout_ = std::clamp(4 * (runtime::now() - list_started_at_), timeout_, longest_timeout);
  problem_.clear();
  wake_.notify();
  callbacks_.changed();
}

void Lease::interrupted(const Error& why) {
  watching_ = false;
  if (is_routine(why)) return;
  problem_ = why.message;
  callbacks_.changed();
}

Task<> Lease::reread(Stop stop) {
  const Sequence asked = asking();
  auto lease = co_await worker_.call({.path = leases.path(ns_, name), .timeout = timeout_, .urgent = true}, stop);
  if (lease || lease.error().fault == Fault::not_found) answered(asked, name, lease.value_or(Json()));
}

Task<Result<>> Lease::write(bool releasing, Duration timeout, Stop stop) {
  const bool exists = !stored().is_null();
  const std::string version = version_of(stored());
  Json lease = exists ? stored() : Json{{"apiVersion", leases.api_version}, {"kind", leases.kind}};
  Json& metadata = section(lease, "metadata");
  metadata["name"] = name;
  metadata.erase("managedFields");
  section(metadata, "annotations")[note_annotation] = releasing ? "" : callbacks_.note();
  Json& spec = section(lease, "spec");
  spec["renewTime"] = format_time(runtime::wall_time(), 6);
  if (text_at(spec, "holderIdentity") != clock_.identity()) {
    spec["acquireTime"] = spec["renewTime"];
    spec["leaseTransitions"] =
        exists ? std::clamp<std::int64_t>(integer(at(spec, "leaseTransitions")), 0, INT32_MAX - 1) + 1 : 0;
  }
  spec["holderIdentity"] = releasing ? "" : clock_.identity();
  spec["leaseDurationSeconds"] = LeaseClock::duration / 1s;

  const Sequence asked = asking();
  const MonoTime sent = runtime::now();
  renew_at_ = sent + LeaseClock::renew_every;
  auto written = co_await worker_.call({.method = exists ? "PUT" : "POST",
                                        .path = leases.path(ns_, exists ? name : ""),
                                        .body = dump(lease),
                                        .timeout = timeout,
                                        .urgent = true},
                                       stop);
  if (written && name_of(*written) != name) written = fail("the server answered with an object that is not the Lease");
  // The timeout follows the latency: short enough to retry after a dead connection, long enough for a slow server.
  const bool timed_out = !written && runtime::now() - sent >= timeout;
  if (written || timed_out) timeout_ = std::clamp(4 * (runtime::now() - sent), shortest_timeout, longest_timeout);
  const bool is_silent = !written && written.error().fault == Fault::network;
  if (is_silent) worker_.doubt(timeout_);
  if (written && was_silent_) worker_.recover();
  was_silent_ = is_silent || (was_silent_ && !written);
  if (written) {
    problem_.clear();
    answered(asked, name, *written);
    // The watch may already have shown a later holder.
    if (!releasing && clock_.holder() == clock_.identity()) clock_.renewed(sent);
    callbacks_.changed();
    co_return Result<>();
  }
  const Error& error = written.error();
  if (error.status == 409 || (exists && error.fault == Fault::not_found)) {
    const bool lost_to_its_twin = version != version_of(stored()) && clock_.holder() == clock_.identity();
    if (!lost_to_its_twin) co_await reread(stop);
  } else if (error.fault != Fault::stopped && error.fault != Fault::replaced) {
    problem_ = error.message;
    callbacks_.changed();
  }
  co_return fail(error);
}

Task<bool> Lease::acquire(Stop stop) {
  for (int failures = 0; !stop.stop_requested();) {
    if (!watching_) {
      co_await wake_.wait(stop);
    } else if (const Duration wait = clock_.free_at() - runtime::now(); wait > 0s) {
      co_await wake_.wait(stop, wait);
    } else if (co_await write(false, timeout_, {}) && clock_.holds(runtime::now())) {
      co_return true;
    } else {
      co_await runtime::sleep(backoff(failures++, 100ms, 2s), stop);
    }
  }
  co_return false;
}

Task<> Lease::renew(Stop stop) {
  const MonoTime sent = runtime::now();
  if (!clock_.holds(sent)) co_return;
  const auto entry = unanswered_.insert(sent);
  const auto written = co_await write(false, clock_.write_until() - sent, stop);
  const bool is_latest = std::next(entry) == unanswered_.end();
  if (written && entry != unanswered_.begin()) worker_.reset();  // the earlier one, or its answer, got lost on the way
  unanswered_.erase(entry);
  if (written) {
    failures_ = 0;
    renew_at_ = std::min(renew_at_, sent + LeaseClock::renew_every);
    awaited_until_ = {};
  } else if (is_latest) {
    // The server's pause is kept, as far as it leaves time for another try.
    const MonoTime now = runtime::now();
    const Duration most = backoff(failures_++, 250ms, 1s);
    const Duration pause = std::min(worker_.pause_left({.urgent = true}), (clock_.write_until() - now) / 2);
    renew_at_ = now;
    awaited_until_ = now + std::max(pause, runtime::jitter(most * 4 / 5, most));
  }
  wake_.notify();
}

Task<> Lease::keep(Stop stop) {
  Scope renewals(scope_);
  awaited_until_ = {};
  for (MonoTime now = runtime::now(); clock_.holds(now) && !stop.stop_requested(); now = runtime::now()) {
    if (const MonoTime due = std::max(renew_at_, awaited_until_); now < due) {
      co_await wake_.wait(stop, std::min(due, clock_.write_until()) - now);
    } else {
      awaited_until_ = now + timeout_;
      renewals.spawn(renew(renewals.token()));
    }
  }
  co_await renewals.close();
}

void Lease::renew_soon() {
  renew_at_ = std::min(renew_at_, runtime::now() + 100ms);  // lets a switch's own writes go first
  wake_.notify();
}

Task<> Lease::release() {
  clock_.resign();
  // A renewal that was cut short may have been stored all the same, which makes the first attempt conflict.
  for (int attempt = 0; attempt < 2 && text_at(stored(), "spec", "holderIdentity") == clock_.identity(); ++attempt) {
    const auto released = co_await write(true, 1s, {});
    if (released || released.error().status != 409) break;
  }
}

}  // namespace hubtether::kube
