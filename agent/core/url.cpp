#include "hubtether/core/url.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "hubtether/core/text.h"

namespace hubtether {
namespace {

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
         c == '_' || c == '~';
}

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

}  // namespace

std::string ip_bytes(const std::string& host) {
  std::array<char, 16> bytes{};
  if (host.find('\0') != std::string::npos) return "";
  if (inet_pton(AF_INET, host.c_str(), bytes.data()) == 1) return {bytes.data(), 4};
  if (inet_pton(AF_INET6, host.c_str(), bytes.data()) == 1) return {bytes.data(), 16};
  return "";
}

std::string HostPort::str() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

std::string Url::authority() const {
  const std::string both = server.str();
  return server.port == (scheme == "https" ? 443 : 80) ? both.substr(0, both.rfind(':')) : both;
}

std::string Url::str() const { return scheme + "://" + authority() + prefix; }

Result<HostPort> parse_host_port(std::string_view text, std::uint16_t default_port) {
  HostPort parsed{.port = default_port};
  if (text.starts_with('[')) {
    const auto close = text.find(']');
    const std::string bytes = ip_bytes(std::string(text.substr(1, close - 1)));
    if (close == std::string_view::npos || bytes.size() != 16) return fail("the IPv6 address is malformed");
    std::array<char, INET6_ADDRSTRLEN> canonical{};
    parsed.host = inet_ntop(AF_INET6, bytes.data(), canonical.data(), canonical.size());
    text.remove_prefix(close + 1);
  } else {
    if (std::ranges::count(text, ':') > 1) return fail("an IPv6 address needs brackets, as in [::1]:6443");
    parsed.host = lowercase(text.substr(0, text.find(':')));
    if (parsed.host.empty()) return fail("the host is missing");
    if (!std::ranges::all_of(parsed.host, is_unreserved)) return fail("the host is not a name or an address");
    text.remove_prefix(parsed.host.size());
  }
  if (text.empty() && default_port != 0) return parsed;
  const auto port = text.starts_with(':') ? parse_unsigned(text.substr(1)) : std::nullopt;
  if (!port || *port == 0 || *port > 65535) return fail("the host must be followed by a port from 1 to 65535");
  parsed.port = static_cast<std::uint16_t>(*port);
  return parsed;
}

Result<Url> parse_url(std::string_view text) {
  if (!std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~' && c != '?' && c != '#'; })) {
    return fail("a URL may not hold spaces, control or non-ASCII characters, a query or a fragment");
  }
  Url url;
  const auto scheme_end = text.find("://");
  if (scheme_end != std::string_view::npos) url.scheme = lowercase(text.substr(0, scheme_end));
  if (url.scheme != "http" && url.scheme != "https") return fail("a URL must start with https:// or http://");
  text.remove_prefix(scheme_end + 3);

  std::string_view authority = text.substr(0, text.find('/'));
  url.prefix = text.substr(authority.size());
  url.prefix.erase(url.prefix.find_last_not_of('/') + 1);
  if (const auto at = authority.rfind('@'); at != std::string_view::npos) {
    url.userinfo = percent_decode(authority.substr(0, at));
    authority.remove_prefix(at + 1);
  }
  auto server = parse_host_port(authority, url.scheme == "https" ? 443 : 80);
  if (!server) return fail(server.error());
  url.server = std::move(*server);
  return url;
}

bool same_endpoint(std::string_view one, std::string_view other) {
  const auto first = parse_url(one), second = parse_url(other);
  return first && second && *first == *second;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    encoded += is_unreserved(c) ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

}  // namespace hubtether
