#include "connection.h"

#include <fmt/core.h>

#include "hubtether/net/http_codec.h"
#include "hubtether/net/socks.h"
#include "response_body.h"

namespace hubtether::net {

Task<Result<>> Connection::open(Handshake handshake, Duration timeout, Stop stop) {
  const std::stop_callback cancel(stop, [this] { socket_.abort({"stopped", Fault::stopped}); });
  socket_.watchdog().start(timeout);
  auto opened = co_await socket_.connect(hop_.dial);
  if (opened && hop_.proxy) opened = co_await tunnel();
  if (opened) opened = co_await socket_.handshake(std::move(handshake));
  socket_.watchdog().stop();
  phase_ = Phase::finished;
  co_return opened;
}

void Connection::abort_unless_receiving(Duration patience) {
  if (phase_ != Phase::receiving) return socket_.abort(replaced());
  socket_.watchdog().suspect(patience_for(stream_, patience), replaced());
}

void Connection::doubt(Duration patience) {
  if (stream_ != nullptr && stream_->is_watch) return abort_unless_receiving(patience);
  in_doubt_ = phase_ == Phase::waiting;
}

void Connection::abort_as_overtaken() {
  was_overtaken_ = true;
  socket_.abort(replaced());
}

Task<Result<>> Connection::tunnel() {
  const Url& proxy = *hop_.proxy;
  if (proxy.scheme == "https") {
    // As in client-go, the cluster's CA bundle must vouch for the proxy too.
    socket_.rename_peer("proxy " + proxy.server.str());
    if (auto secured = co_await socket_.handshake({proxy.server.host}); !secured) co_return secured;
  }
  socket_.rename_peer(fmt::format("{} through proxy {}", hop_.server.str(), proxy.server.str()));
  if (proxy.scheme == "socks5") co_return co_await tunnel_by_socks();
  co_return co_await tunnel_by_connect();
}

Task<Result<>> Connection::tunnel_by_socks() {
  SocksHandshake handshake(*hop_.proxy, hop_.server);
  for (std::string message = handshake.greeting(); !handshake.done();) {
    if (!message.empty()) {
      if (auto sent = co_await socket_.write(message); !sent) co_return sent;
    }
    const auto bytes = co_await socket_.read();
    if (!bytes) co_return fail(bytes.error());
    auto next = handshake.feed(*bytes);
    if (!next) co_return fail(socket_.peer(), next.error());
    message = std::move(*next);
  }
  co_return Result<>();
}

Task<Result<>> Connection::tunnel_by_connect() {
  auto request = encode_connect(*hop_.proxy, hop_.server);
  if (!request) co_return fail(socket_.peer(), request.error());
  if (auto sent = co_await socket_.write(std::move(*request)); !sent) co_return sent;

  ResponseReader reader;
  reader.expect_no_body();
  while (!reader.done()) {
    const auto bytes = co_await socket_.read();
    if (!bytes) co_return fail(bytes.error());
    if (const auto parsed = reader.feed(*bytes); !parsed) co_return fail(socket_.peer(), parsed.error());
  }
  const int status = reader.take().status;
  if (status / 100 == 2) co_return Result<>();
  co_return fail(fmt::format("{}: the proxy answered {}", socket_.peer(), status), Fault::network);
}

Task<Result<Response>> Connection::exchange(std::string request, const Stream* stream, Duration timeout, Stop stop) {
  const std::stop_callback cancel(stop, [this] { socket_.abort({"stopped", Fault::stopped}); });
  socket_.watchdog().start(timeout);
  phase_ = Phase::waiting;
  stream_ = stream;
  was_used_ = true;
  if (const auto sent = co_await socket_.write(std::move(request)); !sent) co_return fail(sent.error());

  ResponseReader reader(stream);
  // After an abort, the next read says why.
  const auto feed = [&](std::string_view piece) { return socket_.aborted() ? Result<>() : reader.feed(piece); };
  while (!reader.done()) {
    // A long list always has data ready, and would starve the other tasks.
    if (phase_ == Phase::receiving) co_await runtime::yield();
    const auto bytes = co_await socket_.read();
    if (!bytes) {
      if (socket_.closed_in_order()) reader.feed_end();
      if (reader.done()) break;
      co_return fail(bytes.error());
    }
    phase_ = Phase::receiving;
    in_doubt_ = false;
    const bool was_streaming = reader.streaming();
    Result<> parsed;
    if (stream == nullptr) parsed = reader.feed(*bytes);
    if (stream != nullptr) parsed = co_await feed_gently(std::string(*bytes), feed);
    if (!parsed) co_return fail(parsed.error());
    if (reader.streaming() && !was_streaming) socket_.watchdog().start(stream->timeout, stream->patience);
  }
  socket_.watchdog().stop();
  stream_ = nullptr;
  if (reader.leaves_connection_clean()) phase_ = Phase::finished;
  co_return reader.take();
}

}  // namespace hubtether::net
