#include "hubtether/net/proxy.h"

#include <algorithm>
#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>

#include "hubtether/core/text.h"

namespace hubtether::net {
namespace {

namespace ip = boost::asio::ip;

bool in_network(const ip::address& address, std::string_view cidr) {
  boost::system::error_code error;
  if (address.is_v4()) {
    const ip::network_v4 network = ip::make_network_v4(cidr, error);
    return !error && ip::make_network_v4(address.to_v4(), network.prefix_length()).network() == network.network();
  }
  const ip::network_v6 network = ip::make_network_v6(cidr, error);
  return !error && ip::make_network_v6(address.to_v6(), network.prefix_length()).network() == network.network();
}

bool matches_entry(std::string_view entry, const HostPort& server) {
  const bool numeric = is_ip_address(server.host);
  if (entry == "*") return true;
  if (entry.find('/') != std::string_view::npos) return numeric && in_network(ip::make_address(server.host), entry);
  if (is_ip_address(entry)) return numeric && ip::make_address(entry) == ip::make_address(server.host);
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  const auto listed = parse_host_port(entry, server.port);
  if (!listed || listed->port != server.port) return false;
  if (listed->host == server.host) return true;
  return !numeric && server.host.ends_with(listed->host.starts_with('.') ? listed->host : "." + listed->host);
}

std::string either_case(const char* name) {
  const std::string value = environment(name);
  return value.empty() ? environment(lowercase(name).c_str()) : value;
}

}  // namespace

bool bypasses_proxy(std::string_view no_proxy, const HostPort& server) {
  return std::ranges::any_of(split(no_proxy, ','),
                             [&](std::string_view entry) { return matches_entry(trim(entry), server); });
}

Result<std::optional<Url>> proxy_from_environment(const HostPort& server) {
  const std::string setting(trim(either_case("HTTPS_PROXY")));
  if (setting.empty() || bypasses_proxy(either_case("NO_PROXY"), server)) return std::nullopt;
  auto url = parse_proxy_url(setting.find("://") == std::string::npos ? "http://" + setting : setting);
  if (!url) return fail("HTTPS_PROXY: " + url.error().message, Fault::network);
  return std::move(*url);
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || (is_ip_address(host) && ip::make_address(host).is_loopback());
}

}  // namespace hubtether::net
