// The transport of production: a pool of connections to one cluster.
#include <fmt/core.h>

#include <algorithm>
#include <list>

#include "connection.h"
#include "hubtether/net/proxy.h"
#include "hubtether/net/resolver.h"

namespace hubtether::net {
namespace {

constexpr Duration spare_after = 2s;
constexpr Duration longest_dial = 3s;  // for one address, when there is another to try

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

// One way to the server.
struct Hop {
  HostPort dial;  // an IP address
  HostPort server;
  std::optional<Url> proxy;

  std::string id() const { return dial.str() + " " + server.str(); }
};

struct Pooled {
  Pooled(const TlsContext& context, std::string id) : connection(context), hop(std::move(id)) {}

  Connection connection;
  std::string hop;
  std::optional<MonoTime> idle_since;
  bool repeatable = true;  // it is dialling, or carries a GET
};

struct Pool {
  using Slot = std::list<Pooled>::iterator;

  Route route;
  Peer peer;
  Resolver resolver{system_lookup};
  TlsMaterial material;
  TlsContext context;
  std::list<Pooled> pool;  // the most recently used first
  std::string good_hop, bad_hop;
  std::size_t hop_count = 1;
  std::uint64_t recoveries = 0;

  Result<std::optional<Url>> proxy_for(const HostPort& server) const {
    if (route.proxy) return route.proxy;
    if (peer == Peer::worker && is_loopback(server.host)) return std::nullopt;
    auto proxy = proxy_from_environment(route.endpoint.server);
    return proxy && *proxy ? proxy_from_environment(server) : proxy;
  }

  Task<Result<std::vector<Hop>>> find_hops(Duration timeout, Stop stop) {
    const auto servers = route.addresses.empty() ? std::vector{route.endpoint.server} : route.addresses;
    std::vector<Hop> hops;
    Error error{"the name has no address", Fault::network};
    for (const HostPort& server : servers) {
      const auto proxy = proxy_for(server);
      if (!proxy) co_return fail(proxy.error());
      const HostPort& first = *proxy ? (*proxy)->server : server;
      const Duration share = servers.size() == 1 ? timeout : timeout / (2 * std::ssize(servers));
      const auto addresses = co_await resolver.resolve(first.host, share, stop);
      if (!addresses) error = addresses.error();
      for (const auto& address : addresses.value_or(std::vector<std::string>())) {
        hops.push_back({{address, first.port}, server, *proxy});
      }
    }
    if (hops.empty()) co_return fail(error);
    // Stay with what works, so that the poll vouches for the address that the watches use.
    auto start = std::ranges::find(hops, good_hop.empty() ? bad_hop : good_hop, &Hop::id);
    if (start != hops.end()) std::ranges::rotate(hops, good_hop.empty() ? start + 1 : start);
    hop_count = hops.size();
    co_return hops;
  }

  Task<Result<>> open(Connection& connection, const Hop& hop, Stop stop) const {
    const std::stop_callback cancel(stop, [&] { connection.abort({"stopped", Fault::stopped}); });
    auto opened = co_await connection.connect(hop.dial);
    if (opened && hop.proxy) opened = co_await connection.tunnel(*hop.proxy, hop.server);
    if (!opened) co_return opened;
    co_return co_await connection.handshake(route.tls_server_name.empty() ? route.endpoint.server.host
                                                                            : route.tls_server_name);
  }

  Task<Result<Slot>> dial(MonoTime deadline, Stop stop) {
    const auto hops = co_await find_hops(deadline - runtime::now(), stop);
    if (!hops) co_return fail(hops.error());
    std::optional<Error> error;
    for (auto left = std::ssize(*hops); const Hop& hop : *hops) {
      const Slot slot = pool.emplace(pool.begin(), context, hop.id());
      const Duration remaining = deadline - runtime::now();
      slot->connection.expire_after(left == 1 ? remaining : std::min(longest_dial, remaining / left));
      --left;
      const auto opened = co_await open(slot->connection, hop, stop);
      if (opened) {
        if (good_hop != hop.id()) drop([&](const Pooled& other) { return other.hop == good_hop; });
        good_hop = hop.id();
        co_return slot;
      }
      pool.erase(slot);
      // A wrong certificate says more than another address being down.
      if (!error || error->fault == Fault::network) error = opened.error();
      if (stop.stop_requested()) break;
    }
    co_return fail(*error);
  }

  std::optional<Slot> take_idle() {
    pool.remove_if([](const Pooled& each) { return each.idle_since && !each.connection.reusable(); });
    const auto slot = std::ranges::find_if(pool, [](const Pooled& each) { return each.idle_since.has_value(); });
    if (slot == pool.end()) return std::nullopt;
    slot->idle_since.reset();
    return slot;
  }

  void give_back(Slot slot) {
    slot->idle_since = runtime::now();
    pool.splice(pool.begin(), pool, slot);
    if (!slot->connection.reusable()) pool.erase(slot);
  }

  template <typename Which>
  void drop(Which which) {
    pool.remove_if([&](const Pooled& each) { return which(each) && each.idle_since; });
    for (Pooled& each : pool) {
      if (which(each)) each.connection.abort({"the connection was replaced", Fault::replaced});
    }
  }

  std::string head_of(const Request& request) const {
    const Url& url = route.endpoint;
    std::string head = fmt::format("{} {}{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: hubtether/" HUBTETHER_VERSION
                                   "\r\nAccept: {}\r\n",
                                   request.method, url.prefix, request.target, url.authority(), request.accept);
    if (!request.bearer_token.empty()) head += "Authorization: Bearer " + request.bearer_token + "\r\n";
    if (!request.content_type.empty()) {
      head += fmt::format("Content-Type: {}\r\nContent-Length: {}\r\n", request.content_type, request.body.size());
    }
    return head + "\r\n";
  }
};

class HttpClient final : public Transport {
 public:
  HttpClient(const Route& route, Peer peer) : state_(new Pool{route, peer}) {}

  Result<> use_tls(const TlsMaterial& material) override;
  Task<Result<Response>> send(const Request& request, Stop stop) override;
  void drop_connections() override;
  void repeat_unanswered() override;
  void close_spare_connections() override;
  std::size_t address_count() const override;

 private:
  std::unique_ptr<Pool> state_;
};

Result<> HttpClient::use_tls(const TlsMaterial& material) {
  if (state_->context && material == state_->material) return {};
  auto context = make_tls_context(material);
  if (!context) return fail(context.error());
  state_->context = std::move(*context);
  state_->material = material;
  state_->drop([](const Pooled&) { return true; });
  return {};
}

Task<Result<Response>> HttpClient::send(const Request& request, Stop stop) {
  if (!is_visible_ascii(request.target)) co_return fail("the request's path is not encoded");
  if (!is_visible_ascii(request.bearer_token)) {
    co_return fail("the token holds a space, a line break or a non-ASCII character", Fault::credential);
  }
  const MonoTime deadline = runtime::now() + request.timeout;
  for (auto idle = state_->take_idle();; idle.reset()) {
    const std::uint64_t recoveries = state_->recoveries;
    const auto given_up = [&](const Error& error) {
      return error.fault == Fault::replaced && state_->recoveries != recoveries;
    };
    const Result<Pool::Slot> slot = idle ? *idle : co_await state_->dial(deadline, stop);
    if (!slot && stop.stop_requested()) co_return fail("stopped", Fault::stopped);
    if (!slot && given_up(slot.error())) continue;
    if (!slot) co_return fail(slot.error());
    Connection& connection = (*slot)->connection;
    if (stop.stop_requested() || (request.permitted && !request.permitted())) {
      state_->give_back(*slot);
      co_return fail("stopped", Fault::stopped);
    }
    (*slot)->repeatable = request.method == "GET";
    connection.expire_after(deadline - runtime::now());
    Result<Response> response;
    {
      const std::stop_callback cancel(stop, [&] { connection.abort({"stopped", Fault::stopped}); });
      response = co_await connection.exchange(state_->head_of(request), request);
    }
    const bool again = !response && (*slot)->repeatable && !connection.answering() &&
                       ((idle && connection.closed_unused()) || given_up(response.error()));
    state_->give_back(*slot);
    if (!again) co_return response;
  }
}

void HttpClient::repeat_unanswered() {
  ++state_->recoveries;
  state_->drop([](const Pooled& each) { return !each.idle_since && each.repeatable && !each.connection.answering(); });
}

void HttpClient::drop_connections() {
  if (!state_->good_hop.empty()) state_->bad_hop = std::exchange(state_->good_hop, "");
  state_->drop([](const Pooled&) { return true; });
}

void HttpClient::close_spare_connections() {
  const MonoTime now = runtime::now();
  int idle = 0;
  state_->pool.remove_if(
      [&](const Pooled& each) { return each.idle_since && ++idle > 1 && now - *each.idle_since > spare_after; });
}

std::size_t HttpClient::address_count() const { return state_->hop_count; }

}  // namespace

std::unique_ptr<Transport> https(const Route& route, Peer peer) { return std::make_unique<HttpClient>(route, peer); }

}  // namespace hubtether::net
