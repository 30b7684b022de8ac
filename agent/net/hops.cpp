#include "hops.h"

#include <algorithm>

#include "hubtether/net/proxy.h"

namespace hubtether::net {

Task<Result<std::vector<Hop>>> Hops::find(Duration timeout, Stop stop) {
  const auto servers = route_.addresses.empty() ? std::vector{route_.endpoint.server} : route_.addresses;
  // With several names, each lookup has a shorter timeout, so one that hangs leaves time to dial the others.
  const Duration share = servers.size() == 1 ? timeout : timeout / (2 * std::ssize(servers));
  std::vector<Hop> hops;
  Error error{"the name has no address", Fault::network};
  for (const HostPort& server : servers) {
    const auto proxy = proxy_for(server);
    if (!proxy) co_return fail(proxy.error());
    const HostPort& first = *proxy ? (*proxy)->server : server;
    const auto addresses = co_await resolver_.resolve(first.host, share, stop);
    if (!addresses) error = addresses.error();
    for (const std::string& address : addresses.value_or(std::vector<std::string>()))
      hops.push_back({{address, first.port}, server, *proxy});
  }
  if (hops.empty()) co_return fail(error);
  put_in_order(hops);
  count_ = hops.size();
  co_return hops;
}

void Hops::abandon_current() {
  if (current_) abandoned_ = current_;
  current_.reset();
}

// NO_PROXY may exempt the endpoint, and with it every address, or one address alone.
Result<std::optional<Url>> Hops::proxy_for(const HostPort& server) const {
  if (route_.proxy) return route_.proxy;
  if (peer_ == Peer::worker && is_loopback(server.host)) return std::nullopt;
  auto proxy = proxy_from_environment(route_.endpoint.server);
  return proxy && *proxy ? proxy_from_environment(server) : proxy;
}

void Hops::put_in_order(std::vector<Hop>& hops) const {
  const std::optional<Hop>& known = current_ ? current_ : abandoned_;
  const auto found = known ? std::ranges::find(hops, *known) : hops.end();
  if (found != hops.end()) std::ranges::rotate(hops, current_ ? found : found + 1);
}

}  // namespace hubtether::net
