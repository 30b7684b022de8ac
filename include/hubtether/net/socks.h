// The client's side of a SOCKS5 handshake (RFC 1928, with the login of RFC 1929), without any I/O.
#pragma once

#include <string>
#include <string_view>

#include "hubtether/core/url.h"

namespace hubtether::net {

// Asks `proxy` for a tunnel to `server`. A name is left to the proxy to look up.
class SocksHandshake {
 public:
  SocksHandshake(const Url& proxy, HostPort server) : userinfo_(proxy.userinfo), server_(std::move(server)) {}

  // What to send first.
  std::string greeting() const;

  // Takes the proxy's answers, however they are cut. Returns what to send next, which may be nothing.
  Result<std::string> feed(std::string_view bytes);

  bool done() const { return awaited_ == Answer::none; }

 private:
  enum class Answer { method, login, tunnel, none };

  Result<std::string> log_in();
  Result<std::string> ask_for_tunnel();
  Result<std::string> read_tunnel_answer();

  std::string userinfo_;
  HostPort server_;
  Answer awaited_ = Answer::method;
  std::string received_;  // of the awaited answer
};

}  // namespace hubtether::net
