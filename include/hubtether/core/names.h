// Kubernetes' syntax for names and labels.
#pragma once

#include <string>
#include <string_view>

#include "hubtether/core/result.h"

namespace hubtether {

bool is_dns_label(std::string_view name);
bool is_dns_subdomain(std::string_view name);
bool is_api_version(std::string_view text);
bool is_kind(std::string_view text);

// "apps" of "apps/v1"; "" of "v1".
std::string group_of(std::string_view api_version);

// The API server evaluates selectors. This only finds a mistake before it becomes a failing list.
Result<> check_label_selector(std::string_view selector);

// The name itself, or a stable stand-in where it cannot be a label's value.
std::string as_label_value(const std::string& name);

}  // namespace hubtether
