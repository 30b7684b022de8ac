// Boost.URL encodes, but does not parse here. Its parser refuses names that start like an address (10.0.0.1.nip.io) and
// proxy passwords that are not escaped, and in Boost 1.81 it reads port 100000 as 34464.
#include "hubtether/core/url.h"

#include <algorithm>
#include <boost/asio/ip/address.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <charconv>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

namespace ip = boost::asio::ip;
namespace urls = boost::urls;

std::optional<ip::address> parse_address(std::string_view text) {
  // Asio would stop at a NUL, and would take a zone.
  if (text.find('\0') != std::string_view::npos || text.find('%') != std::string_view::npos) return std::nullopt;
  boost::system::error_code error;
  const ip::address address = ip::make_address(text, error);
  return error ? std::nullopt : std::optional(address);
}

// A percent sign that starts no escape stands for itself.
std::string percent_decode(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = text.data() + i + 1;
    const bool escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    decoded += escape ? static_cast<char>(byte) : text[i];
    i += escape ? 2 : 0;
  }
  return decoded;
}

std::string scheme_of(std::string_view url) {
  const auto end = url.find("://");
  return end == std::string_view::npos ? "" : lowercase(url.substr(0, end));
}

std::uint16_t default_port_of(std::string_view scheme) {
  return scheme == "socks5" ? 1080 : scheme == "https" ? 443 : 80;
}

Result<Url> parse_with_scheme(std::string_view text, std::string scheme) {
  if (!std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~' && c != '?' && c != '#'; })) {
    return fail("a URL may not hold spaces, control or non-ASCII characters, a query or a fragment");
  }
  Url url{.scheme = std::move(scheme)};
  text.remove_prefix(text.find("://") + 3);

  std::string_view authority = text.substr(0, text.find('/'));
  url.prefix = text.substr(authority.size());
  url.prefix.erase(url.prefix.find_last_not_of('/') + 1);
  if (const auto at = authority.rfind('@'); at != std::string_view::npos) {
    url.userinfo = percent_decode(authority.substr(0, at));
    if (at > 0 && url.userinfo.find(':') == std::string::npos) url.userinfo += ':';  // Basic authentication needs it
    authority.remove_prefix(at + 1);
  }
  auto server = parse_host_port(authority, default_port_of(url.scheme));
  if (!server) return fail(server.error());
  url.server = std::move(*server);
  return url;
}

}  // namespace

bool is_ip_address(std::string_view host) { return parse_address(host).has_value(); }

std::string HostPort::str() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

std::string Url::authority() const {
  const std::string both = server.str();
  return server.port == default_port_of(scheme) ? both.substr(0, both.rfind(':')) : both;
}

std::string Url::str() const { return scheme + "://" + authority() + prefix; }

std::string Url::str_with_login() const {
  if (userinfo.empty()) return str();
  const auto colon = userinfo.find(':');
  return scheme + "://" + percent_encode(userinfo.substr(0, colon)) + ":" + percent_encode(userinfo.substr(colon + 1)) +
         "@" + authority() + prefix;
}

Result<HostPort> parse_host_port(std::string_view text, std::uint16_t default_port) {
  HostPort parsed{.port = default_port};
  if (text.starts_with('[')) {
    const auto close = text.find(']');
    const auto address = parse_address(text.substr(1, close - 1));
    if (close == std::string_view::npos || !address || !address->is_v6()) return fail("the IPv6 address is malformed");
    parsed.host = address->to_string();
    text.remove_prefix(close + 1);
  } else {
    if (std::ranges::count(text, ':') > 1) return fail("an IPv6 address needs brackets, as in [::1]:6443");
    parsed.host = lowercase(text.substr(0, text.find(':')));
    if (parsed.host.empty()) return fail("the host is missing");
    if (!std::ranges::all_of(parsed.host, urls::unreserved_chars)) return fail("the host is not a name or an address");
    text.remove_prefix(parsed.host.size());
  }
  if (text.empty() && default_port != 0) return parsed;
  const auto port = text.starts_with(':') ? parse_unsigned(text.substr(1)) : std::nullopt;
  if (!port || *port == 0 || *port > 65535) return fail("the host must be followed by a port from 1 to 65535");
  parsed.port = static_cast<std::uint16_t>(*port);
  return parsed;
}

Result<Url> parse_url(std::string_view text) {
  std::string scheme = scheme_of(text);
  if (scheme != "http" && scheme != "https") return fail("a URL must start with https:// or http://");
  return parse_with_scheme(text, std::move(scheme));
}

Result<Url> parse_proxy_url(std::string_view text) {
  std::string scheme = scheme_of(text);
  if (scheme == "socks5h") scheme = "socks5";  // as in Go, the proxy looks up names under either
  if (scheme != "http" && scheme != "https" && scheme != "socks5") {
    return fail("a proxy's URL must start with http://, https:// or socks5://");
  }
  return parse_with_scheme(text, std::move(scheme));
}

bool same_endpoint(std::string_view one, std::string_view other) {
  const auto first = parse_url(one), second = parse_url(other);
  return first && second && *first == *second;
}

std::string percent_encode(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

}  // namespace hubtether
