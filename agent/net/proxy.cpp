#include "hubtether/net/proxy.h"

#include <algorithm>

#include "hubtether/core/text.h"

namespace hubtether::net {
namespace {

bool in_network(const std::string& address, std::string_view cidr) {
  const auto slash = cidr.find('/');
  const std::string network = ip_bytes(std::string(cidr.substr(0, slash)));
  const auto bits = parse_unsigned(cidr.substr(slash + 1));
  if (address.empty() || network.size() != address.size() || !bits || *bits > 8 * network.size()) return false;
  for (std::size_t bit = 0; bit < *bits; ++bit) {
    if ((static_cast<unsigned char>(network[bit / 8] ^ address[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
  }
  return true;
}

bool matches_entry(std::string_view entry, const HostPort& server) {
  const std::string address = ip_bytes(server.host);
  if (entry == "*") return true;
  if (entry.find('/') != std::string_view::npos) return in_network(address, entry);
  if (const std::string bare = ip_bytes(std::string(entry)); !bare.empty()) return bare == address;
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  const auto listed = parse_host_port(entry, server.port);
  if (!listed || listed->port != server.port) return false;
  if (listed->host == server.host) return true;
  return address.empty() && server.host.ends_with(listed->host.starts_with('.') ? listed->host : "." + listed->host);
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
  auto url = parse_url(setting.find("://") == std::string::npos ? "http://" + setting : setting);
  if (!url) return fail("HTTPS_PROXY: " + url.error().message, Fault::network);
  if (url->scheme != "http") return fail("HTTPS_PROXY: only http:// proxies are supported", Fault::network);
  return std::move(*url);
}

bool is_loopback(const std::string& host) {
  return host == "localhost" || host == "::1" || in_network(ip_bytes(host), "127.0.0.0/8");
}

}  // namespace hubtether::net
