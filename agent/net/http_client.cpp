// The transport of production: it takes a connection from the pool for each request, and repeats one that is safe to.
#include <fmt/core.h>

#include "http1.h"
#include "hubtether/net/http_codec.h"

namespace hubtether::net {
namespace {

constexpr std::size_t max_requests = 24;  // at once, besides watches and urgent ones
constexpr std::size_t max_watches = 1600;
// Behind a proxy that speaks only HTTP/1.1, each watch needs its own connection. With three clusters, this limit stays
// under the usual 1,024 file descriptors.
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

class HttpClient final : public Transport {
 public:
  HttpClient(const Route& route, Peer peer) : endpoint_(route.endpoint), pool_(std::make_shared<Pool>(route, peer)) {}
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient() override { pool_->drop_everything(); }

  Result<> use_tls(const TlsMaterial& material) override { return pool_->use_tls(material); }

  Task<Result<Response>> send(const Request& request, Stop stop) override {
    if (const auto valid = check_request(request); !valid) co_return fail(valid.error());
    std::optional<Counted> turn;
    if (request.is_watch()) {
      if (watches_ >= max_watches) co_return fail(fmt::format("a cluster can have only {} watches", max_watches));
      turn.emplace(watches_);
    } else if (!request.urgent && !request.goes_first) {
      if (!co_await queue_.wait_until([this] { return requests_ < max_requests; }, stop))
        co_return fail("stopped", Fault::stopped);
      turn.emplace(requests_, [this] { queue_.wake(); });
    }
    Outcome outcome = co_await attempt(request, stop);
    if (outcome.repeatable) outcome = co_await attempt(request, stop);
    co_return std::move(outcome.response);
  }

  void drop_connections(Duration patience) override { pool_->drop_connections(patience); }
  void doubt_connections(Duration patience) override { pool_->doubt_connections(patience); }
  void drop_overtaken() override { pool_->drop_overtaken(); }
  void close_spare_connections() override { pool_->close_spare_connections(); }
  std::size_t address_count() const override { return pool_->address_count(); }

 private:
  Task<Outcome> attempt(const Request& request, Stop stop) {
    const auto slot = co_await pool_->take(request.urgent, request.timeout, stop);
    if (!slot) co_return Outcome{fail(slot.error())};
    if (const auto session = (*slot)->session) co_return co_await session->exchange(endpoint_, request, stop);

    auto bytes = encode_request(endpoint_, request);
    if (request.is_watch() && http1_watches_ >= max_http1_watches) {
      bytes = fail(fmt::format("more than {} watches need HTTP/2, and {} speaks only HTTP/1.1", max_http1_watches,
                               endpoint_.server.str()));
    }
    // Nothing may suspend between this check and the first byte of a write.
    if (request.permitted && !request.permitted()) bytes = fail("stopped", Fault::stopped);
    if (!bytes) {
      pool_->give_back(*slot);
      co_return Outcome{fail(bytes.error())};
    }
    (*slot)->writes = request.method != "GET";
    std::optional<Counted> watch;
    if (request.is_watch()) watch.emplace(http1_watches_);
    const Hop hop = (*slot)->connection->hop();
    const Stream* stream = request.stream ? &*request.stream : nullptr;
    Outcome outcome;
    if (request.urgent && request.method == "GET") {
      outcome = co_await poll_alone(pool_, *slot, std::move(*bytes), request, polls_, stop);
    } else {
      outcome = co_await exchange_alone(*pool_, *slot, std::move(*bytes), stream, request.timeout, stop);
    }
    if (request.urgent && outcome.response) pool_->keep_one_hop(hop);
    co_return outcome;
  }

  const Url endpoint_;
  const std::shared_ptr<Pool> pool_;
  Queue queue_;
  std::size_t requests_ = 0, watches_ = 0, http1_watches_ = 0;
  Scope polls_;
};

}  // namespace

std::unique_ptr<Transport> https(const Route& route, Peer peer) { return std::make_unique<HttpClient>(route, peer); }

}  // namespace hubtether::net
