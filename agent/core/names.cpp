#include "hubtether/core/names.h"

#include <algorithm>

#include "hubtether/core/digest.h"
#include "hubtether/core/text.h"

namespace hubtether {
namespace {

bool is_lower_or_digit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }
bool is_alphanumeric(char c) { return is_lower_or_digit(c) || (c >= 'A' && c <= 'Z'); }

// Starts and ends with an `edge` character; between them, those or one of `inner`.
bool is_word(std::string_view word, bool (*edge)(char), std::string_view inner) {
  return !word.empty() && edge(word.front()) && edge(word.back()) &&
         std::ranges::all_of(word, [&](char c) { return edge(c) || inner.find(c) != std::string_view::npos; });
}

}  // namespace

bool is_dns_label(std::string_view name) { return name.size() <= 63 && is_word(name, is_lower_or_digit, "-"); }

bool is_dns_subdomain(std::string_view name) {
  return name.size() <= 253 && std::ranges::all_of(split(name, '.'), [](std::string_view part) {
           return is_word(part, is_lower_or_digit, "-");
         });
}

bool is_api_version(std::string_view text) {
  const auto slash = text.find('/');
  return (slash == std::string_view::npos || is_dns_subdomain(text.substr(0, slash))) &&
         is_dns_label(text.substr(slash + 1));
}

bool is_kind(std::string_view text) { return text.size() <= 63 && is_word(text, is_alphanumeric, "-"); }

std::string group_of(std::string_view api_version) {
  const auto slash = api_version.find('/');
  return std::string(slash == std::string_view::npos ? "" : api_version.substr(0, slash));
}

bool is_label_value(std::string_view value) {
  return value.empty() || (value.size() <= 63 && is_word(value, is_alphanumeric, "-_."));
}

bool is_label_key(std::string_view key) {
  const auto slash = key.find('/');
  if (slash != std::string_view::npos && !is_dns_subdomain(key.substr(0, slash))) return false;
  const std::string_view name = key.substr(slash + 1);
  return !name.empty() && is_label_value(name);
}

std::string as_label_value(const std::string& name) { return is_label_value(name) ? name : Digest::of(name).hex(); }

}  // namespace hubtether
