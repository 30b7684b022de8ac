#include "connector.h"

namespace hubtether::net {

constexpr Duration longest_head_start = 3s;  // of one address over the next

struct Connector::Race {
  bool offers_http2;
  Duration timeout;
  int running = 0;
  std::shared_ptr<Connection> winner;
  std::optional<Error> error;
  Signal ended;  // an attempt
};

Connector::Connector(const Route& route, Peer peer)
    : server_name_(route.tls_server_name.empty() ? route.endpoint.server.host : route.tls_server_name),
      hops_(route, peer) {}

Result<bool> Connector::use_tls(const TlsMaterial& material) {
  if (context_ && material == material_) return false;
  auto context = make_tls_context(material);
  if (!context) return fail(context.error());
  context_ = std::move(*context);
  material_ = material;
  ticket_ = std::make_shared<SessionTicket>();  // a resumed session would not be verified against the new CA
  return true;
}

Task<> Connector::attempt(Race& race, Hop hop, Stop stop) {
  const auto connection = std::make_shared<Connection>(context_, std::move(hop));
  const Handshake handshake{server_name_, race.offers_http2, ticket_};
  const auto opened = co_await connection->open(handshake, race.timeout, stop);
  if (opened && !race.winner) race.winner = connection;
  // A certificate error is more useful to report than another address being down.
  if (!opened && (!race.error || race.error->fault == Fault::network)) race.error = opened.error();
  --race.running;
  race.ended.notify();
}

Task<Result<std::shared_ptr<Connection>>> Connector::connect(bool offers_http2, Duration patience, Stop stop) {
  // The lookup ends before the caller's wait, which can then name it as the cause.
  const auto hops = co_await hops_.find(patience * 9 / 10, stop);
  if (!hops) co_return fail(hops.error());
  Race race{offers_http2, std::max(patience, longest_silence)};
  Scope attempts;
  for (const Hop& hop : *hops) {
    if (race.winner || stop.stop_requested()) break;
    ++race.running;
    attempts.spawn(attempt(race, hop, attempts.token()));
    co_await race.ended.wait(stop, std::min(longest_head_start, patience / std::ssize(*hops)));
  }
  while (!race.winner && race.running > 0 && !stop.stop_requested()) co_await race.ended.wait(stop);
  co_await attempts.close();
  if (stop.stop_requested()) co_return fail("stopped", Fault::stopped);
  if (race.winner) co_return race.winner;
  co_return fail(*race.error);
}

}  // namespace hubtether::net
