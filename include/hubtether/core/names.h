// Kubernetes' syntax for names and labels.
#pragma once

#include <string>
#include <string_view>

namespace hubtether {

bool is_dns_label(std::string_view name);
bool is_dns_subdomain(std::string_view name);
bool is_api_version(std::string_view text);
bool is_kind(std::string_view text);

// "apps" of "apps/v1"; "" of "v1".
std::string group_of(std::string_view api_version);

bool is_label_key(std::string_view key);  // or an annotation's
bool is_label_value(std::string_view value);

// The name itself, or a stable stand-in where it cannot be a label's value.
std::string as_label_value(const std::string& name);

}  // namespace hubtether
