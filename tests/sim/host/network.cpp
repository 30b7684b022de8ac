#include "host/network.h"

#include "hubtether/core/text.h"

namespace hubtether::sim {
namespace {

constexpr Duration distant_latency = 600ms;
constexpr Duration retry_after = 2s;

bool is_same(const Network::Watch& one, const Network::Watch& other) {
  return one.socket.lock() == other.socket.lock();
}

}  // namespace

Network::Network(World& world) : world_(world) {
  for (ServerId server = 0; server < server_count; ++server) {
    world_.servers[server].store().observe([this, server](const Version& change) {
      for (const Watch& watch : open_watches()) {
        if (watch.server == server) show(watch, change);
      }
    });
  }
}

// One way.
Duration Network::latency(ServerId server) {
  const Trouble& trouble = troubles_.at(server);
  if (server == worker && world_.setup.distant_worker) return distant_latency + world_.random.between(0s, 2ms);
  if (world_.now() < trouble.slow_until) return world_.random.between(trouble.slowest / 2, trouble.slowest);
  return world_.random.between(200us, 20ms);
}

// TCP and TLS take a round trip each. A dial that hangs is repeated by the kernel.
void Network::connect(const std::shared_ptr<Socket>& socket) {
  const Link& link = socket->link;
  if (world_.now() < link.cut_until && link.refuses) return deliver(socket, world_.now(), {Packet::Type::reset});
  const MonoTime begins = world_.now() < link.cut_until ? link.cut_until + world_.random.up_to(1s) : world_.now();
  deliver(socket, begins + 3 * latency(socket->server), {Packet::Type::connected});
}

void Network::send(const std::shared_ptr<Socket>& socket, std::shared_ptr<const Call> call,
                   std::function<void(const Version&)> stored) {
  auto arrive = [this, server = socket->server, &link = socket->link, sender = std::weak_ptr(socket),
                 request = std::move(call), on_stored = std::move(stored)] {
    const auto client = sender.lock();
    if (world_.now() < link.cut_until) {
      if (link.refuses) deliver(client, world_.now(), {Packet::Type::reset});
      return;
    }
    const Serial before = world_.store(server).revision();
    Answer answer = serve(server, *request);
    if (world_.store(server).revision() != before) on_stored(*answer.objects.front());
    const bool opens_watch = request->verb == Verb::watch && answer.ok();
    deliver(client, world_.now(), {Packet::Type::answer, std::move(answer)});
    if (opens_watch && client) open_watch(client, *request);
  };
  world_.timeline.after(latency(socket->server), std::move(arrive));
}

Answer Network::serve(ServerId server, const Call& call) {
  const Trouble& trouble = troubles_.at(server);
  if (world_.now() < trouble.throttles_until && (call.verb == Verb::watch || !trouble.throttles_only_watches)) {
    world_.outcome.count(Event::throttled);
    Answer answer = refusal(429, "TooManyRequests", "too many requests, please try again later");
    answer.retry_after = retry_after;
    return answer;
  }
  if (world_.now() < trouble.fails_later_pages_until && call.is_later_page()) {
    world_.outcome.count(Event::list_cut_short);
    return refusal(500, "InternalError", "etcdserver: request timed out");
  }
  return call.verb == Verb::watch ? Answer{} : world_.servers[server].serve(call);
}

// Packets keep their order. One that meets a cut waits for its end, unless the connection has been reset.
void Network::deliver(const std::shared_ptr<Socket>& socket, MonoTime leaves, Packet packet) {
  if (!socket) return;
  if (!socket->link.refuses) leaves = std::max(leaves, socket->link.cut_until);
  socket->last_arrival = std::max(socket->last_arrival, leaves + latency(socket->server));
  auto arrive = [receiver = std::weak_ptr(socket), sent_at = world_.now(), arriving = std::move(packet)]() mutable {
    const auto client = receiver.lock();
    if (!client) return;
    client->inbox.push_back(client->link.reset_at > sent_at ? Packet{Packet::Type::reset} : std::move(arriving));
    client->readable();
  };
  world_.timeline.at(socket->last_arrival, std::move(arrive));
}

void Network::cut(Link& link, MonoTime until, bool refuses) {
  link.cut_until = until;
  link.refuses = refuses;
  if (!refuses) return;
  link.reset_at = world_.now();
  for (const Watch& watch : std::vector(open_watches())) {
    if (&watch.socket.lock()->link == &link) end(watch, Packet::Type::reset);
  }
}

// Watches.

const std::vector<Network::Watch>& Network::open_watches() {
  std::erase_if(watches_, [](const Watch& watch) { return watch.socket.expired(); });
  return watches_;
}

void Network::open_watch(const std::shared_ptr<Socket>& socket, const Call& call) {
  const Watch watch{socket->server, call.query, call.writer, socket};
  const Store& store = world_.store(watch.server);
  const Serial from = store.revision_of(call.parameter("resourceVersion"));
  if (store.has_expired(from)) {
    world_.outcome.count(Event::version_expired);
    stream(watch, {Packet::Type::event, ApiServer::expiry_event()});
    return stream(watch, {Packet::Type::end});
  }
  const auto missed = std::ranges::upper_bound(store.history(), from, {}, &Version::serial);
  std::for_each(missed, store.history().end(), [&](const Version& change) { show(watch, change); });
  watches_.push_back(watch);
  const auto lifetime = std::chrono::seconds(parse_unsigned(call.parameter("timeoutSeconds")).value_or(1800));
  world_.timeline.after(lifetime, [this, watch] { end(watch, Packet::Type::end); });
}

void Network::show(const Watch& watch, const Version& change) {
  auto event = world_.servers[watch.server].watch_event(watch.query, change);
  if (event) stream(watch, {Packet::Type::event, std::move(*event)});
}

void Network::stream(const Watch& watch, Packet packet) {
  MonoTime leaves = world_.now();
  for (const Lag& lag : lags_) {
    if (lag.until > leaves && lag.server == watch.server && lag.query == watch.query) leaves = lag.until;
  }
  deliver(watch.socket.lock(), leaves, std::move(packet));
}

void Network::hold_back(const Watch& watch, MonoTime until) { lags_.push_back({watch.server, watch.query, until}); }

void Network::silence(const Watch& watch) {
  std::erase_if(watches_, [&](const Watch& open) { return is_same(open, watch); });
}

// Does nothing to a watch that is silent or closed.
void Network::end(const Watch& watch, Packet::Type how) {
  if (std::ranges::none_of(open_watches(), [&](const Watch& open) { return is_same(open, watch); })) return;
  if (how == Packet::Type::end && world_.random.one_in(2)) {
    stream(watch, {Packet::Type::event, world_.servers[watch.server].bookmark(watch.query)});
  }
  stream(watch, {how});
  silence(watch);
}

void Network::compact(ServerId server, const Kind* expiring) {
  world_.servers[server].store().compact();
  for (const Watch& watch : std::vector(open_watches())) {
    if (watch.server != server || watch.query.kind != expiring) continue;
    world_.outcome.count(Event::version_expired);
    stream(watch, {Packet::Type::event, ApiServer::expiry_event()});
    end(watch, Packet::Type::end);
  }
}

}  // namespace hubtether::sim
