#include "host/transport.h"

namespace hubtether::sim {
namespace {

constexpr Duration spare_after = 2s;

Error stopped() { return {"stopped", Fault::stopped}; }

// One request's use of a connection.
struct Connection {
  std::shared_ptr<Socket> socket;
  Signal changed;
  std::optional<Error> aborted;
  bool repeatable = true;  // it is dialling, or carries a GET that has no answer yet
  bool repeat = false;
  bool is_watch = false, in_doubt = false;
};

class Transport final : public net::Transport {
 public:
  Transport(const Wiring& wiring, ServerId server) : wiring_(wiring), server_(server) {}

  Result<> use_tls(const net::TlsMaterial& /*material*/) override { return {}; }
  std::size_t address_count() const override { return 1; }

  Task<Result<net::Response>> send(const net::Request& request, Stop stop) override {
    const HttpRequest http{request.method, request.target, request.accept, request.content_type, request.body};
    const auto call = std::make_shared<const Call>(parse_call(http, wiring_.writer));
    Exchange exchange(server_, call);
    if (alive()) wiring_.shadow.issued(exchange);
    while (true) {
      const std::shared_ptr<Connection> connection = new_connection();
      auto response = co_await attempt(*connection, exchange, request, stop);
      if (!response && connection->repeat) continue;
      const bool called_off = !response && response.error().fault != Fault::network;
      if (!response) trace(request, response.error().message);
      if (alive()) wiring_.shadow.ended(exchange, called_off);
      co_return response;
    }
  }

  void drop_connections(Duration /*patience*/) override {
    idle_since_.clear();
    for (const auto& connection : in_use()) abort(*connection);
  }

  void doubt_connections(Duration /*patience*/) override {
    idle_since_.clear();
    for (const auto& connection : in_use()) {
      connection->in_doubt = true;
      if (connection->is_watch) abort(*connection);
    }
  }

  void drop_overtaken() override {
    for (const auto& connection : in_use()) {
      if (connection->aborted || (!connection->repeatable && !connection->in_doubt)) continue;
      connection->repeat = connection->repeatable;
      abort(*connection);
    }
  }

  void close_spare_connections() override {
    while (idle_since_.size() > 1 && runtime::now() - idle_since_.front() > spare_after) idle_since_.pop_front();
  }

 private:
  bool alive() const { return wiring_.process.alive(); }
  const Link& link() const { return wiring_.links.at(server_); }

  template <typename... Parts>
  void trace(const net::Request& request, const Parts&... parts) const {
    if (!alive() || !wiring_.world.timeline.tracing()) return;
    const bool is_proof = request.accept != net::Request().accept;
    wiring_.world.timeline.say(wiring_.process.name(), server_name(server_), ' ', request.method, ' ', request.target,
                               is_proof ? " (metadata): " : ": ", parts...);
  }

  std::shared_ptr<Connection> new_connection() {
    auto connection = std::make_shared<Connection>();
    const auto wake = [weak = std::weak_ptr(connection)] {
      if (const auto waiting = weak.lock()) waiting->changed.notify();
    };
    const auto readable = [&process = wiring_.process, wake] { process.post(0s, wake); };
    connection->socket = std::make_shared<Socket>(Socket{server_, link(), readable});
    std::erase_if(connections_, [](const auto& weak) { return weak.expired(); });
    connections_.push_back(connection);
    return connection;
  }

  std::vector<std::shared_ptr<Connection>> in_use() const {
    std::vector<std::shared_ptr<Connection>> found;
    for (const auto& weak : connections_) {
      if (auto connection = weak.lock()) found.push_back(std::move(connection));
    }
    return found;
  }

  static void abort(Connection& connection) {
    connection.aborted = Error{"the connection was replaced", Fault::replaced};
    connection.changed.notify();
  }

  bool take_idle() {
    std::erase_if(idle_since_, [this](MonoTime since) { return since <= link().reset_at; });
    if (idle_since_.empty()) return false;
    idle_since_.pop_back();
    return true;
  }

  Task<Result<net::Response>> attempt(Connection& connection, Exchange& exchange, const net::Request& request,
                                      Stop stop) {
    connection.is_watch = request.stream && request.stream->is_watch;
    if (!alive() || !take_idle()) {
      if (alive()) wiring_.network.connect(connection.socket);
      const auto connected = co_await receive(connection, runtime::now() + request.timeout, stop);
      if (!connected) co_return fail(connected.error());
    }
    if (stop.stop_requested() || (request.permitted && !request.permitted())) {
      if (exchange.call->writes() && !stop.stop_requested()) wiring_.world.outcome.count(Event::write_stopped_at_gate);
      idle_since_.push_back(runtime::now());
      co_return fail(stopped());
    }
    connection.repeatable = request.method == "GET";
    if (exchange.call->writes() || exchange.call->verb == Verb::list) trace(request, "leaves");
    wiring_.network.send(connection.socket, exchange.call, wiring_.shadow.sending(exchange));

    auto first = co_await receive(connection, runtime::now() + request.timeout, stop);
    if (!first) co_return fail(first.error());
    connection.repeatable = connection.in_doubt = false;
    Answer& answer = first->answer;
    trace(request, answer.status,
          exchange.topic == Topic::record && !answer.objects.empty() ? ", " + describe(server_, *answer.objects.front())
                                                                     : "");
    wiring_.shadow.answered(exchange, answer);
    if (request.stream && answer.ok()) {
      const auto streamed = co_await read_stream(connection, exchange, request, std::exchange(answer.body, ""), stop);
      if (!streamed) co_return fail(streamed.error());
    }
    idle_since_.push_back(runtime::now());
    co_return net::Response{answer.status, std::move(answer.body), answer.retry_after};
  }

  Task<Result<>> read_stream(Connection& connection, const Exchange& exchange, const net::Request& request,
                             std::string body, Stop stop) {
    const net::Stream& stream = *request.stream;
    if (stream.opened) stream.opened();
    if (exchange.call->verb != Verb::watch) co_return stream.receive(body);
    for (const MonoTime deadline = runtime::now() + stream.timeout;;) {
      const auto packet = co_await receive(connection, deadline, stop);
      if (!packet) co_return fail(packet.error());
      if (packet->type == Packet::Type::end) co_return Result<>();
      for (const Version* change : packet->answer.objects) {
        if (wiring_.world.timeline.tracing() && exchange.topic != Topic::lease) {
          wiring_.world.timeline.say(wiring_.process.name(), "hears from ", server_name(server_), ' ',
                                     exchange.call->query.selector, ": ", describe(server_, *change));
        }
        wiring_.shadow.notified(exchange, *change);
      }
      if (auto taken = stream.receive(packet->answer.body); !taken) co_return taken;
    }
  }

  // A killed process receives nothing more.
  Task<Result<Packet>> receive(Connection& connection, MonoTime deadline, Stop stop) const {
    std::deque<Packet>& inbox = connection.socket->inbox;
    while (true) {
      if (stop.stop_requested()) co_return fail(stopped());
      if (connection.aborted) co_return fail(*connection.aborted);
      if (!inbox.empty() && alive()) break;
      if (runtime::now() >= deadline) co_return fail("timed out", Fault::network);
      co_await connection.changed.wait(stop, deadline - runtime::now());
    }
    Packet packet = std::move(inbox.front());
    inbox.pop_front();
    if (packet.type == Packet::Type::reset) co_return fail("connection reset", Fault::network);
    co_return packet;
  }

  const Wiring wiring_;
  const ServerId server_;
  std::deque<MonoTime> idle_since_;  // one for each idle connection, oldest first
  std::vector<std::weak_ptr<Connection>> connections_;
};

}  // namespace

net::Dialer dialer(const Wiring& wiring) {
  return [wiring](const net::Route& route, net::Peer peer) {
    const ServerId server = peer == net::Peer::worker ? worker : hub_called(route.endpoint.server.host);
    return std::make_unique<Transport>(wiring, server);
  };
}

}  // namespace hubtether::sim
