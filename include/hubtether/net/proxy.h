// Which proxy, if any, the environment gives for a server.
#pragma once

#include <optional>
#include <string_view>

#include "hubtether/core/url.h"

namespace hubtether::net {

// NO_PROXY as Go reads it: *, names (with their subdomains), .suffixes, addresses and CIDRs, each with an optional
// port.
bool bypasses_proxy(std::string_view no_proxy, const HostPort& server);

// The proxy that HTTPS_PROXY and NO_PROXY give for `server`, if any.
Result<std::optional<Url>> proxy_from_environment(const HostPort& server);

bool is_loopback(const std::string& host);

}  // namespace hubtether::net
