#include "pool.h"

#include <algorithm>

namespace hubtether::net {
namespace {

constexpr Duration spare_after = 2s;
constexpr Duration longest_dial = 3s;  // for one address, when there is another to try

bool any_connection(const Pooled& /*each*/) { return true; }
bool has_ended(const Pooled& each) { return each.session && each.session->is_closed(); }

}  // namespace

Pool::Pool(const Route& route, Peer peer)
    : server_name_(route.tls_server_name.empty() ? route.endpoint.server.host : route.tls_server_name),
      peer_(peer),
      hops_(route, peer) {}

Pool::~Pool() { drop_if(any_connection); }

Result<> Pool::use_tls(const TlsMaterial& material) {
  if (context_ && material == material_) return {};
  auto context = make_tls_context(material);
  if (!context) return fail(context.error());
  context_ = std::move(*context);
  material_ = material;
  drop_if(any_connection);
  return {};
}

std::optional<Pool::Slot> Pool::take_idle(bool urgent) {
  pool_.remove_if([](Pooled& each) { return each.idle() && !each.connection->reusable(); });
  auto slot = std::ranges::find_if(pool_, [&](const Pooled& each) { return each.idle() && each.reserved == urgent; });
  if (slot == pool_.end() && urgent) slot = std::ranges::find_if(pool_, &Pooled::idle);
  if (slot == pool_.end()) return std::nullopt;
  slot->idle_since.reset();
  return slot;
}

// Tries each hop in turn, and gives each a share of the time that is left.
Task<Result<Pool::Slot>> Pool::dial(bool offers_http2, MonoTime deadline, Stop stop) {
  const auto hops = co_await hops_.find(deadline - runtime::now(), stop);
  if (!hops) co_return fail(hops.error());
  std::optional<Error> error;
  auto untried = std::ssize(*hops);
  for (const Hop& hop : *hops) {
    const Duration remaining = deadline - runtime::now();
    const Duration timeout = untried == 1 ? remaining : std::min(longest_dial, remaining / untried);
    --untried;
    make_room();
    const Slot slot = pool_.insert(pool_.begin(), {std::make_shared<Connection>(context_, hop)});
    const auto opened = co_await slot->connection->open(server_name_, offers_http2, timeout, stop);
    if (opened) {
      move_to(hop);
      co_return slot;
    }
    pool_.erase(slot);
    // A certificate error is more useful to report than another address being down.
    if (!error || error->fault == Fault::network) error = opened.error();
    if (stop.stop_requested()) break;
  }
  co_return fail(*error);
}

void Pool::make_room() {
  pool_.remove_if(has_ended);
  const auto spare = std::ranges::find_if(pool_, [](const Pooled& each) { return each.idle() && !each.reserved; });
  if (pool_.size() >= pool_size && spare != pool_.end()) pool_.erase(spare);
}

// Polls now use this hop, so they would not notice if connections through the previous one died.
void Pool::move_to(const Hop& hop) {
  const std::optional<Hop> previous = hops_.current();
  hops_.settle_on(hop);
  if (previous != hop) drop_if([&](const Pooled& each) { return each.connection->hop() == previous; });
}

// One connection is reserved for urgent requests, so the fence never waits for a handshake or a descriptor.
void Pool::give_back(Slot slot, bool urgent) {
  if (!slot->connection->reusable()) {
    pool_.erase(slot);
    return;
  }
  slot->reserved |= urgent && peer_ == Peer::hub && std::ranges::none_of(pool_, &Pooled::reserved);
  slot->idle_since = runtime::now();
  pool_.splice(pool_.begin(), pool_, slot);
}

std::shared_ptr<Http2Session> Pool::session_with_room() const {
  const auto found =
      std::ranges::find_if(pool_, [](const Pooled& each) { return each.session && each.session->has_room(); });
  return found != pool_.end() ? found->session : nullptr;
}

std::size_t Pool::sessions() const {
  return std::ranges::count_if(pool_, [](const Pooled& each) { return each.session && !has_ended(each); });
}

void Pool::drop_connections(Duration patience) {
  hops_.abandon_current();
  drop_if(any_connection, patience);
}

// Keeps the reserved connection, and one that was used to write: reports and statuses are sent regularly.
void Pool::close_spare_connections() {
  const MonoTime now = runtime::now();
  const bool has_reserve = std::ranges::any_of(pool_, &Pooled::reserved);
  int kept = 0;
  pool_.remove_if([&](const Pooled& each) {
    if (!each.idle() || each.reserved) return has_ended(each);
    const bool stays = (each.writes || !has_reserve) && ++kept == 1;
    return !stays && now - *each.idle_since > spare_after;
  });
}

// A connection that is in use is only aborted: its request gives it back.
void Pool::drop_if(const std::function<bool(const Pooled&)>& matches, Duration patience) {
  pool_.remove_if([&](const Pooled& each) { return each.idle() && matches(each); });
  for (Pooled& each : pool_) {
    if (matches(each))
      each.connection->abort_unless_receiving(patience, {"the connection was replaced", Fault::replaced});
  }
}

}  // namespace hubtether::net
