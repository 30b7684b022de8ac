// Opens connections to one cluster: it picks the address, and resumes the TLS session of the connection before.
#pragma once

#include "connection.h"

namespace hubtether::net {

class Connector {
 public:
  Connector(const Route& route, Peer peer);

  // True if the material differs from the last.
  Result<bool> use_tls(const TlsMaterial& material);

  // Every address is tried within `patience`, for which the caller hopes to wait. Each then has time of its own, and
  // the first connection to open is the result.
  Task<Result<std::shared_ptr<Connection>>> connect(bool offers_http2, Duration patience, Stop stop);

  Hops& hops() { return hops_; }
  const Hops& hops() const { return hops_; }

 private:
  struct Race;
  Task<> attempt(Race& race, Hop hop, Stop stop);

  const std::string server_name_;
  Hops hops_;
  TlsMaterial material_;
  TlsContext context_;
  std::shared_ptr<SessionTicket> ticket_;
};

}  // namespace hubtether::net
