// One TLS connection, with one deadline over whatever it is doing.
#pragma once

#include "hubtether/net/transport.h"

namespace hubtether::net {

class Connection {
 public:
  explicit Connection(const TlsContext& context);
  ~Connection();

  // Both close the socket, so that what is pending fails with the reason.
  void expire_after(Duration timeout);
  void abort(Error reason);

  Task<Result<>> connect(HostPort address);
  Task<Result<>> tunnel(const Url& proxy, const HostPort& server);
  Task<Result<>> handshake(const std::string& server_name);

  // `head` is the request line and headers.
  Task<Result<Response>> exchange(const std::string& head, const Request& request);

  bool reusable() const;       // the last exchange left it clean, and the server has not closed it since
  bool answering() const;      // the exchange under way has had a byte of its answer
  bool closed_unused() const;  // the last exchange failed because the server had closed it, before any answer

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace hubtether::net
