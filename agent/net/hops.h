// The addresses and proxies that lead to one cluster, and the order in which to try them.
#pragma once

#include "hubtether/net/resolver.h"
#include "hubtether/net/transport.h"

namespace hubtether::net {

struct Hop {
  HostPort dial;  // an IP address: the proxy's if there is one, else the server's
  HostPort server;
  std::optional<Url> proxy;
  bool operator==(const Hop&) const = default;
};

// Sticks to the hop that works, so that polls check the same address that the watches use.
class Hops {
 public:
  Hops(Route route, Peer peer) : route_(std::move(route)), peer_(peer) {}

  // Never empty. The current hop comes first, or an abandoned one last.
  Task<Result<std::vector<Hop>>> find(Duration timeout, Stop stop);

  // How many hops were found last time.
  std::size_t count() const { return count_; }

  // The hop of the latest connection, unless it has been abandoned.
  const std::optional<Hop>& current() const { return current_; }
  void settle_on(const Hop& hop) { current_ = hop; }
  void abandon_current();

 private:
  Result<std::optional<Url>> proxy_for(const HostPort& server) const;
  void put_in_order(std::vector<Hop>& hops) const;

  const Route route_;
  const Peer peer_;
  Resolver resolver_{system_lookup};
  std::optional<Hop> current_, abandoned_;
  std::size_t count_ = 1;
};

}  // namespace hubtether::net
