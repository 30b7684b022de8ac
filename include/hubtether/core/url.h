// Endpoints as the config gives them: URLs, and hosts with ports.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "hubtether/core/result.h"

namespace hubtether {

struct HostPort {
  std::string host;  // lower case; an IPv6 address is canonical and has no brackets
  std::uint16_t port = 0;

  std::string str() const;
  bool operator==(const HostPort&) const = default;
};

// Normalised, so that equal values name the same endpoint.
struct Url {
  std::string scheme;  // http or https; for a proxy, also socks5
  HostPort server;
  std::string prefix;    // the path, without a trailing slash
  std::string userinfo;  // decoded, as "user:password"; a credential, so str() leaves it out

  std::string authority() const;  // without a default port
  std::string str() const;
  std::string str_with_login() const;  // for a kubeconfig, and never for a message
  bool operator==(const Url&) const = default;
};

// Errors do not repeat the text, which may hold a password.
Result<Url> parse_url(std::string_view text);
Result<Url> parse_proxy_url(std::string_view text);
Result<HostPort> parse_host_port(std::string_view text, std::uint16_t default_port = 0);

// IPv4 or IPv6, without brackets or a zone.
bool is_ip_address(std::string_view host);

bool same_endpoint(std::string_view one, std::string_view other);

// For one path segment or query value.
std::string percent_encode(std::string_view text);

}  // namespace hubtether
