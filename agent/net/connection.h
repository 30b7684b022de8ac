// One HTTPS connection, which carries one request at a time.
#pragma once

#include "hops.h"
#include "socket.h"

namespace hubtether::net {

class Connection {
 public:
  Connection(const TlsContext& context, Hop hop) : socket_(context), hop_(std::move(hop)) {}

  // Dials, asks the proxy for a tunnel if the hop has one, and verifies the server.
  Task<Result<>> open(std::string server_name, bool offers_http2, Duration timeout, Stop stop);

  // Sends an encoded request. The timeout runs to the last byte, or to the headers of a stream.
  Task<Result<Response>> exchange(std::string request, const Stream* stream, Duration timeout, Stop stop);

  // Whatever is under way fails with the reason.
  void abort(Error reason) { socket_.abort(std::move(reason)); }

  // The same, but a response that is arriving continues until it stalls for `patience` (longer for a list).
  void abort_unless_receiving(Duration patience, Error reason);

  // For HTTP/2, if the server has agreed to it. exchange() must not be called then.
  Socket& hand_over() {
    phase_ = Phase::receiving;
    return socket_;
  }
  bool speaks_http2() const { return socket_.speaks_http2(); }

  const Hop& hop() const { return hop_; }

  // The last exchange left it clean, and the server has not closed it since.
  bool reusable() { return phase_ == Phase::finished && socket_.quiet(); }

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
  bool carries_list_ = false;
};

}  // namespace hubtether::net
