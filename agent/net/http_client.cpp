// The transport of production: a pool of kept-alive connections to one cluster.
#include <algorithm>
#include <list>

#include "connection.h"
#include "hubtether/net/http_codec.h"

namespace hubtether::net {
namespace {

constexpr Duration spare_after = 2s;
constexpr Duration longest_dial = 3s;  // for one address, when there is another to try

struct Pooled {
  Pooled(const TlsContext& context, const Hop& hop) : connection(context, hop) {}

  bool idle() const { return idle_since.has_value(); }

  // Starting its work again on another connection would do no harm.
  bool repeatable() const { return !idle() && !writes && connection.unanswered(); }

  Connection connection;
  std::optional<MonoTime> idle_since;
  bool writes = false;  // its latest request is not a GET
};

class HttpClient final : public Transport {
 public:
  HttpClient(const Route& route, Peer peer)
      : endpoint_(route.endpoint),
        server_name_(route.tls_server_name.empty() ? route.endpoint.server.host : route.tls_server_name),
        hops_(route, peer) {}

  Result<> use_tls(const TlsMaterial& material) override {
    if (context_ && material == material_) return {};
    auto context = make_tls_context(material);
    if (!context) return fail(context.error());
    context_ = std::move(*context);
    material_ = material;
    drop_if([](const Pooled&) { return true; });
    return {};
  }

  Task<Result<Response>> send(const Request& request, Stop stop) override {
    const MonoTime deadline = runtime::now() + request.timeout;
    for (bool first = true;; first = false) {
      auto bytes = encode_request(endpoint_, request);
      if (!bytes) co_return fail(bytes.error());
      const auto asked_to_repeat = [this, before = recoveries_](const Error& error) {
        return error.fault == Fault::replaced && recoveries_ != before;
      };

      std::optional<Slot> slot = first ? take_idle() : std::nullopt;
      const bool reused = slot.has_value();
      if (!reused) {
        const auto dialled = co_await dial(deadline, stop);
        if (!dialled && stop.stop_requested()) co_return fail("stopped", Fault::stopped);
        if (!dialled && asked_to_repeat(dialled.error())) continue;
        if (!dialled) co_return fail(dialled.error());
        slot = *dialled;
      }

      // Nothing may suspend between this check and the first byte.
      if (stop.stop_requested() || (request.permitted && !request.permitted())) {
        give_back(*slot);
        co_return fail("stopped", Fault::stopped);
      }
      Pooled& pooled = **slot;
      pooled.writes = request.method != "GET";
      const Stream* stream = request.stream ? &*request.stream : nullptr;
      auto response = co_await pooled.connection.exchange(std::move(*bytes), stream, deadline - runtime::now(), stop);

      // The server may have closed an idle connection just as it was taken.
      const bool stale = reused && !pooled.connection.aborted();
      const bool repeat = !response && pooled.repeatable() && (stale || asked_to_repeat(response.error()));
      give_back(*slot);
      if (!repeat) co_return response;
    }
  }

  void drop_connections() override {
    hops_.abandon_current();
    drop_if([](const Pooled&) { return true; });
  }

  void repeat_unanswered() override {
    ++recoveries_;
    drop_if([](const Pooled& each) { return each.repeatable(); });
  }

  void close_spare_connections() override {
    const MonoTime now = runtime::now();
    int idle = 0;
    pool_.remove_if(
        [&](const Pooled& each) { return each.idle() && ++idle > 1 && now - *each.idle_since > spare_after; });
  }

  std::size_t address_count() const override { return hops_.count(); }

 private:
  using Slot = std::list<Pooled>::iterator;

  // Tries each hop in turn, and gives each a share of the time that is left.
  Task<Result<Slot>> dial(MonoTime deadline, Stop stop) {
    const auto hops = co_await hops_.find(deadline - runtime::now(), stop);
    if (!hops) co_return fail(hops.error());
    std::optional<Error> error;
    auto untried = std::ssize(*hops);
    for (const Hop& hop : *hops) {
      const Duration remaining = deadline - runtime::now();
      const Duration timeout = untried == 1 ? remaining : std::min(longest_dial, remaining / untried);
      --untried;
      const Slot slot = pool_.emplace(pool_.begin(), context_, hop);
      const auto opened = co_await slot->connection.open(server_name_, timeout, stop);
      if (opened) {
        move_to(hop);
        co_return slot;
      }
      pool_.erase(slot);
      // A wrong certificate says more than another address being down.
      if (!error || error->fault == Fault::network) error = opened.error();
      if (stop.stop_requested()) break;
    }
    co_return fail(*error);
  }

  // Polls will now go this way, and would no longer notice that the previous hop has died.
  void move_to(const Hop& hop) {
    const std::optional<Hop> previous = hops_.current();
    hops_.settle_on(hop);
    if (previous != hop) drop_if([&](const Pooled& each) { return each.connection.hop() == previous; });
  }

  std::optional<Slot> take_idle() {
    pool_.remove_if([](Pooled& each) { return each.idle() && !each.connection.reusable(); });
    const auto slot = std::ranges::find_if(pool_, &Pooled::idle);
    if (slot == pool_.end()) return std::nullopt;
    slot->idle_since.reset();
    return slot;
  }

  void give_back(Slot slot) {
    if (slot->connection.reusable()) {
      slot->idle_since = runtime::now();
      pool_.splice(pool_.begin(), pool_, slot);
    } else {
      pool_.erase(slot);
    }
  }

  // A connection that is in use is only aborted: its request gives it back.
  void drop_if(const std::function<bool(const Pooled&)>& matches) {
    pool_.remove_if([&](const Pooled& each) { return each.idle() && matches(each); });
    for (Pooled& each : pool_) {
      if (matches(each)) each.connection.abort({"the connection was replaced", Fault::replaced});
    }
  }

  const Url endpoint_;
  const std::string server_name_;
  Hops hops_;
  TlsMaterial material_;
  TlsContext context_;
  std::list<Pooled> pool_;        // the most recently used first
  std::uint64_t recoveries_ = 0;  // how often repeat_unanswered() has been called
};

}  // namespace

std::unique_ptr<Transport> https(const Route& route, Peer peer) { return std::make_unique<HttpClient>(route, peer); }

}  // namespace hubtether::net
