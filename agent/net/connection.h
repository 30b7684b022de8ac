// One HTTPS connection, which carries one request at a time.
#pragma once

#include "hops.h"
#include "socket.h"

namespace hubtether::net {

// How long a server has for a handshake or a ping. It is not a request's timeout: a new connection would fare no
// better.
inline constexpr Duration longest_silence = 10s;

inline Error replaced() { return {"the connection was replaced", Fault::replaced}; }

// On a congested link a list arrives in bursts. Unlike a watch, it is costly to restart, so it may pause longer.
inline Duration patience_for(const Stream* stream, Duration patience) {
  return stream != nullptr && !stream->is_watch ? 3 * patience : patience;
}

// Of one attempt at a request.
struct Outcome {
  Result<Response> response;
  bool repeatable = false;  // the server did not take it, or it is a GET that lost its connection before any answer
};

class Connection {
 public:
  Connection(const TlsContext& context, Hop hop) : socket_(context), hop_(std::move(hop)) {}

  // Dials, asks the proxy for a tunnel if the hop has one, and verifies the server.
  Task<Result<>> open(Handshake handshake, Duration timeout, Stop stop);

  // Sends an encoded request. The timeout runs to the last byte, or to the headers of a stream.
  Task<Result<Response>> exchange(std::string request, const Stream* stream, Duration timeout, Stop stop);

  // The request fails with Fault::replaced. One whose response is arriving goes on until it stalls for `patience`.
  void abort_unless_receiving(Duration patience);

  // The same for a watch. Any other request goes on, and is in doubt until its response begins.
  void doubt(Duration patience);
  bool in_doubt() const { return in_doubt_; }

  // A later request has been answered on another connection.
  void abort_as_overtaken();
  bool was_overtaken() const { return was_overtaken_; }

  // For HTTP/2, if the server has agreed to it. exchange() must not be called then.
  Socket& hand_over() {
    phase_ = Phase::receiving;
    return socket_;
  }
  bool speaks_http2() const { return socket_.speaks_http2(); }

  const Hop& hop() const { return hop_; }

  // The last exchange left it clean, and the server has not closed it since.
  bool reusable() { return phase_ == Phase::finished && socket_.quiet(); }

  bool was_used() const { return was_used_; }

  // The exchange that is under way, or that failed, has had no byte of its response.
  bool unanswered() const { return phase_ == Phase::waiting; }

  // This process closed it, for a timeout or any other reason.
  bool aborted() const { return socket_.aborted(); }

 private:
  enum class Phase { waiting, receiving, finished };

  Task<Result<>> tunnel();
  Task<Result<>> tunnel_by_connect();
  Task<Result<>> tunnel_by_socks();

  Socket socket_;
  const Hop hop_;
  Phase phase_ = Phase::waiting;
  const Stream* stream_ = nullptr;  // of the exchange that is under way
  bool was_used_ = false, in_doubt_ = false, was_overtaken_ = false;
};

}  // namespace hubtether::net
