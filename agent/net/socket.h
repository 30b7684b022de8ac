// A TCP socket with optional TLS, and one deadline for whatever it is doing.
//
// OpenSSL works on the socket itself, and holds no buffer while it waits. Asio's TLS stream was measured at 61 KiB more
// resident memory for each quiet watch: 0.8 MiB with 11 connections and 3.2 MiB with 51.
#pragma once

#include <openssl/ssl.h>

#include <boost/asio/ip/tcp.hpp>

#include "hubtether/core/url.h"
#include "hubtether/net/tls.h"
#include "hubtether/runtime/task.h"
#include "watchdog.h"

namespace hubtether::net {

// The latest TLS session that one server has offered to resume.
using SessionTicket = std::shared_ptr<SSL_SESSION>;

struct Handshake {
  std::string server_name;
  bool offers_http2 = false;
  std::shared_ptr<SessionTicket> ticket;  // optional: it is offered, and then replaced
};

// Runs one operation at a time, or a read and a write, and must outlive them.
class Socket {
 public:
  explicit Socket(const TlsContext& context);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;

  // Closes the socket, so that what is pending, and all that follows, fails with the reason.
  void abort(Error reason);
  Watchdog& watchdog() { return watchdog_; }  // it aborts the socket

  Task<Result<>> connect(HostPort address);
  // A second handshake runs inside the first one's session, which is then an HTTPS proxy's.
  Task<Result<>> handshake(Handshake wanted);
  bool speaks_http2() const;
  Task<Result<>> write(std::string bytes);

  // The bytes are valid until the caller next suspends: all sockets share one buffer.
  Task<Result<std::string_view>> read();

  // The name that errors start with. connect() sets it to the address.
  void rename_peer(std::string peer) { peer_ = std::move(peer); }
  const std::string& peer() const { return peer_; }

  bool aborted() const { return aborted_.has_value(); }
  bool closed_in_order() const { return closed_in_order_; }  // the server has sent TLS's close_notify
  bool quiet();                                              // it is open, and there is nothing to read

 private:
  bool encrypted() const { return SSL_get_rbio(tls_.get()) != nullptr; }
  void nest_session();
  void resume(std::shared_ptr<SessionTicket> ticket);
  Task<Result<int>> complete(std::function<int(SSL*)> call);
  tl::unexpected<Error> failure(const std::string& what, Fault fault = Fault::network) const;
  tl::unexpected<Error> tls_failure(int kind) const;

  std::string peer_;
  boost::asio::ip::tcp::socket tcp_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_;
  std::shared_ptr<SessionTicket> ticket_;
  Watchdog watchdog_{[this](Error why) { abort(std::move(why)); }};
  std::optional<Error> aborted_;
  bool closed_in_order_ = false;
};

}  // namespace hubtether::net
