#include "pool.h"

#include <fmt/core.h>

#include <algorithm>

namespace hubtether::net {
namespace {

constexpr Duration spare_after = 15s;  // longer than any backoff, so that a retry needs no handshake
constexpr Duration first_redial = 50ms, longest_redial = 2s;
constexpr std::ptrdiff_t max_sessions = 24;  // more than the watches fill, so that other requests have room

bool any_connection(const Pooled& /*each*/) { return true; }
bool is_session(const Pooled& each) { return each.session != nullptr; }

bool has_ended(const Pooled& each) {
  return each.session ? each.session->is_closed() : each.idle() && !each.connection->reusable();
}

}  // namespace

Result<> Pool::use_tls(const TlsMaterial& material) {
  return connector_.use_tls(material).map([this](bool is_new) {
    if (is_new) drop_everything();
  });
}

void Pool::drop_everything() {
  for (Lane* each : {&urgent_, &ordinary_}) {
    for (Dial& dial : each->dials) dial.stop.request_stop();
  }
  redial_at_ = {};
  drop_if(any_connection);
}

std::optional<Pool::Slot> Pool::find_free(bool urgent) {
  pool_.remove_if([&](const Pooled& each) { return each.urgent == urgent && has_ended(each); });
  const auto slot =
      std::ranges::find_if(pool_, [&](const Pooled& each) { return each.urgent == urgent && each.is_free(); });
  if (slot == pool_.end()) return std::nullopt;
  slot->idle_since.reset();
  return slot;
}

Task<Result<Pool::Slot>> Pool::take(bool urgent, Duration timeout, Stop stop) {
  Lane& own = lane(urgent);
  const MonoTime deadline = runtime::now() + timeout;
  for (const std::uint64_t failures = own.failures; !stop.stop_requested();) {
    if (const auto slot = find_free(urgent)) co_return *slot;
    if (own.failures != failures) co_return fail(own.error);
    if (runtime::now() >= deadline) co_return fail(server_, timed_out());
    if (!urgent && std::ranges::count_if(pool_, is_session) >= max_sessions)
      co_return fail(fmt::format("there are more watches than {} connections to {} can carry", max_sessions, server_));
    // One dial serves all who wait, unless a connection takes only one request. The Lease may need a second.
    ++own.waiting;
    if (own.dials.size() < std::min(own.waiting, urgent ? 2 : lacks_http2_ ? own.waiting : 1))
      tasks_.spawn(dial(shared_from_this(), urgent, timeout, own.dials.emplace(own.dials.end())));
    co_await own.changed.wait(stop, deadline - runtime::now());
    --own.waiting;
  }
  co_return fail("stopped", Fault::stopped);
}

Task<> Pool::dial(std::shared_ptr<Pool> self, bool urgent, Duration patience, std::list<Dial>::iterator entry) {
  const Stop stop = entry->stop.get_token();
  if (const Duration wait = self->redial_at_ - runtime::now(); !urgent && wait > 0s)
    co_await self->reconnected_.wait(stop, wait);
  auto opened = co_await self->connector_.connect(!urgent, patience, stop);
  Lane& own = self->lane(urgent);
  own.dials.erase(entry);
  own.changed.notify();
  if (stop.stop_requested()) co_return;
  if (opened) co_return self->add(std::move(*opened), urgent);
  ++own.failures;
  own.error = opened.error();
  self->lacks_http2_ = false;
  const Duration most = backoff(self->failures_in_a_row_++, first_redial, longest_redial);
  self->redial_at_ = runtime::now() + runtime::jitter(most / 2, most);
}

void Pool::add(std::shared_ptr<Connection> connection, bool urgent) {
  failures_in_a_row_ = 0;
  redial_at_ = {};
  reconnected_.notify();
  connector_.hops().settle_on(connection->hop());
  Pooled& added = pool_.emplace_front(Pooled{.connection = std::move(connection), .urgent = urgent});
  if (!urgent) lacks_http2_ = !added.connection->speaks_http2();
  if (added.connection->speaks_http2()) {
    added.session = Http2Session::start(added.connection);
  } else {
    added.idle_since = runtime::now();
  }
}

void Pool::keep_one_hop(const Hop& answering) {
  const Hop hop = connector_.hops().current().value_or(answering);
  connector_.hops().settle_on(hop);
  drop_if([&](const Pooled& each) { return each.connection->hop() != hop; });
}

void Pool::give_back(Slot slot) {
  if (!slot->connection->reusable()) {
    pool_.erase(slot);
    return;
  }
  slot->idle_since = runtime::now();
  pool_.splice(pool_.begin(), pool_, slot);
  lane(slot->urgent).changed.notify();
}

void Pool::close_idle(Duration silent_for) {
  pool_.remove_if([&](const Pooled& each) { return each.idle() && runtime::now() - *each.idle_since >= silent_for; });
}

void Pool::drop_connections(Duration patience) {
  connector_.hops().abandon_current();
  lacks_http2_ = false;  // the next address may be another server
  drop_if(any_connection, patience);
}

void Pool::doubt_connections(Duration patience) {
  connector_.hops().abandon_current();
  doubt_patience_ = patience;
  close_idle(patience);  // HTTP/1.1 has no ping
  for (Dial& dial : ordinary_.dials) dial.in_doubt = true;
  for (Pooled& each : pool_) {
    if (each.session) {
      each.session->end_watches(patience);
      each.session->probe();
    } else if (!each.idle()) {
      each.connection->doubt(patience);
    }
  }
}

void Pool::drop_overtaken() {
  for (Dial& dial : ordinary_.dials) {
    if (dial.in_doubt) dial.stop.request_stop();
  }
  for (Pooled& each : pool_) {
    if (each.session && each.session->in_doubt()) each.session->retire(doubt_patience_);
    if (each.repeatable() || each.connection->in_doubt()) each.connection->abort_as_overtaken();
  }
}

// Each lane keeps one.
void Pool::close_spare_connections() {
  pool_.remove_if(has_ended);
  for (const bool urgent : {true, false}) {
    int free = 0;
    drop_if([&](const Pooled& each) {
      if (each.urgent != urgent || !each.is_free() || ++free == 1) return false;
      return each.session ? each.session->is_unused() : runtime::now() - *each.idle_since > spare_after;
    });
  }
}

// A connection that is in use is only aborted: its request gives it back.
void Pool::drop_if(const std::function<bool(const Pooled&)>& matches, Duration patience) {
  pool_.remove_if([&](Pooled& each) {
    if (!matches(each)) return false;
    if (each.session) each.session->retire(patience);
    if (!each.session && !each.idle()) each.connection->abort_unless_receiving(patience);
    return each.idle();
  });
}

}  // namespace hubtether::net
