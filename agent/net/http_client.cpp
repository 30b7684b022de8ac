// The transport of production. A request has a connection to itself, and so have the first few watches. The other
// watches share connections by HTTP/2.
#include <fmt/core.h>

#include "hubtether/net/http_codec.h"
#include "pool.h"

namespace hubtether::net {
namespace {

// Shares of pool_size. The rest, at least four connections, is for ordinary requests.
constexpr std::size_t urgent_connections = 2, max_lone_watches = 8, max_sessions = 16;
// Behind a proxy that speaks only HTTP/1.1, each watch needs its own connection, on top of pool_size. With three
// clusters, this limit stays under the usual 1,024 file descriptors.
constexpr std::size_t max_http1_watches = 256;

// Increments a counter for as long as it lives.
class Counted {
 public:
  explicit Counted(std::size_t& count, std::function<void()> ended = nullptr)
      : count_(++count), ended_(std::move(ended)) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() {
    --count_;
    if (ended_) ended_();
  }

 private:
  std::size_t& count_;
  const std::function<void()> ended_;
};

// Lets tasks through in the order in which they came.
class Queue {
 public:
  // False if stopped.
  Task<bool> wait_until(std::function<bool()> has_room, Stop stop) {
    Signal turn;
    const auto place = waiting_.insert(waiting_.end(), &turn);
    while (!stop.stop_requested() && (place != waiting_.begin() || !has_room())) co_await turn.wait(stop);
    waiting_.erase(place);
    wake();
    co_return !stop.stop_requested();
  }

  void wake() {
    if (!waiting_.empty()) waiting_.front()->notify();
  }

 private:
  std::list<Signal*> waiting_;
};

bool may_leave(const Request& request, const Stop& stop) {
  return !stop.stop_requested() && (!request.permitted || request.permitted());
}

class HttpClient final : public Transport {
 public:
  HttpClient(const Route& route, Peer peer) : endpoint_(route.endpoint), pool_(route, peer) {}

  Result<> use_tls(const TlsMaterial& material) override { return pool_.use_tls(material); }

  Task<Result<Response>> send(const Request& request, Stop stop) override {
    if (request.urgent) return send_alone(request, std::move(stop));
    return request.stream && request.stream->is_watch ? send_watch(request, std::move(stop))
                                                      : send_in_turn(request, std::move(stop));
  }

  void drop_connections(Duration patience) override {
    lacks_http2_ = false;  // the next address may be another server
    pool_.drop_connections(patience);
  }

  void repeat_unanswered() override {
    ++recoveries_;
    pool_.drop_repeatable();
  }

  void close_spare_connections() override { pool_.close_spare_connections(); }
  std::size_t address_count() const override { return pool_.address_count(); }

 private:
  Task<bool> wait_for_room(Stop stop) {
    return for_connection_.wait_until([this] { return in_use_ + pool_.sessions() + urgent_connections < pool_size; },
                                      std::move(stop));
  }

  Task<Result<Response>> send_in_turn(const Request& request, Stop stop) {
    if (!co_await wait_for_room(stop)) co_return fail("stopped", Fault::stopped);
    const Counted in_use(in_use_, [this] { for_connection_.wake(); });
    co_return co_await send_alone(request, stop);
  }

  Task<Result<Response>> send_watch(const Request& request, Stop stop) {
    if (lone_watches_ < max_lone_watches) {
      const Counted lone(lone_watches_);
      co_return co_await send_in_turn(request, stop);
    }
    const auto session = co_await find_session(stop);
    if (!session) co_return fail(session.error());
    if (*session && !may_leave(request, stop)) co_return fail("stopped", Fault::stopped);
    if (*session) co_return co_await (*session)->exchange(endpoint_, request, request.timeout, stop);
    if (http1_watches_ + max_lone_watches >= max_http1_watches) {
      co_return fail(fmt::format("more than {} watches need HTTP/2, and {} speaks only HTTP/1.1", max_http1_watches,
                                 endpoint_.server.str()));
    }
    const Counted extra(http1_watches_);
    co_return co_await send_alone(request, stop);
  }

  // A session with a free stream; null if the server has no HTTP/2. Only one is opened at a time.
  Task<Result<std::shared_ptr<Http2Session>>> find_session(Stop stop) {
    if (!co_await for_session_.wait_until([this] { return opening_ == 0; }, stop))
      co_return fail("stopped", Fault::stopped);
    if (auto open = pool_.session_with_room(); open || lacks_http2_) co_return open;
    if (pool_.sessions() >= max_sessions) {
      co_return fail(
          fmt::format("there are more watches than {} connections to {} can carry", pool_size, endpoint_.server.str()));
    }
    const Counted opening(opening_, [this] { for_session_.wake(); });
    if (!co_await wait_for_room(stop)) co_return fail("stopped", Fault::stopped);
    const Counted in_use(in_use_, [this] { for_connection_.wake(); });
    const auto dialled = co_await pool_.dial(true, runtime::now() + Request().timeout, stop);
    if (!dialled) co_return fail(dialled.error());
    Pooled& pooled = **dialled;
    lacks_http2_ = !pooled.connection->speaks_http2();
    if (!lacks_http2_) co_return pooled.session = Http2Session::start(pooled.connection);
    pool_.give_back(*dialled);
    co_return nullptr;
  }

  Task<Result<Response>> send_alone(const Request& request, Stop stop) {
    const MonoTime deadline = runtime::now() + request.timeout;
    for (bool first = true;; first = false) {
      auto bytes = encode_request(endpoint_, request);
      if (!bytes) co_return fail(bytes.error());

      const auto asked_to_repeat = [this, before = recoveries_](const Error& error) {
        return error.fault == Fault::replaced && recoveries_ != before;
      };
      std::optional<Pool::Slot> slot = first ? pool_.take_idle(request.urgent) : std::nullopt;
      const bool reused = slot.has_value();
      if (!reused) {
        const auto dialled = co_await pool_.dial(false, deadline, stop);
        if (!dialled && stop.stop_requested()) co_return fail("stopped", Fault::stopped);
        if (!dialled && asked_to_repeat(dialled.error())) continue;
        if (!dialled) co_return fail(dialled.error());
        slot = *dialled;
      }

      // Nothing may suspend between this check and the first byte.
      if (!may_leave(request, stop)) {
        pool_.give_back(*slot);
        co_return fail("stopped", Fault::stopped);
      }
      Pooled& pooled = **slot;
      pooled.writes = request.method != "GET";
      const Stream* stream = request.stream ? &*request.stream : nullptr;
      auto response = co_await pooled.connection->exchange(std::move(*bytes), stream, deadline - runtime::now(), stop);

      // The server may have closed an idle connection just as it was taken.
      const bool stale = reused && !pooled.connection->aborted();
      const bool repeat = !response && pooled.repeatable() && (stale || asked_to_repeat(response.error()));
      pool_.give_back(*slot, request.urgent);
      if (!repeat) co_return response;
    }
  }

  const Url endpoint_;
  Pool pool_;
  Queue for_connection_, for_session_;
  std::size_t in_use_ = 0;  // connections of requests that are not urgent, and of lone watches
  std::size_t lone_watches_ = 0, http1_watches_ = 0, opening_ = 0;
  bool lacks_http2_ = false;
  std::uint64_t recoveries_ = 0;  // how often repeat_unanswered() has been called
};

}  // namespace

std::unique_ptr<Transport> https(const Route& route, Peer peer) { return std::make_unique<HttpClient>(route, peer); }

}  // namespace hubtether::net
