#include "hubtether/core/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <boost/endian/arithmetic.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cstdlib>
#include <numeric>
#include <tuple>
#include <utility>

namespace hubtether {
namespace {

namespace utf = boost::locale::utf;

bool is_whitespace(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

bool is_harmless(char32_t code) {
  const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool rearranges_line = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !rearranges_line;
}

template <typename Unit>
Result<std::string> from_utf16(std::string_view bytes) {
  const auto* units = reinterpret_cast<const Unit*>(bytes.data());
  const char* const broken = "this starts as UTF-16, but is not UTF-16 to its end";
  if (bytes.size() % 2 != 0) return fail(broken);
  try {
    return boost::locale::conv::utf_to_utf<char>(units + 1, units + bytes.size() / 2, boost::locale::conv::stop);
  } catch (const boost::locale::conv::conversion_error&) {
    return fail(broken);
  }
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (c == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
  }
  return row.back();
}

}  // namespace

Result<std::string> decode_text(std::string file) {
  if (file.starts_with("\xFF\xFE")) return from_utf16<boost::endian::little_uint16_t>(file);
  if (file.starts_with("\xFE\xFF")) return from_utf16<boost::endian::big_uint16_t>(file);
  if (file.starts_with("\uFEFF")) file.erase(0, 3);
  return file;
}

Character first_character(std::string_view text) {
  const auto* next = text.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
  if (!utf::is_valid_codepoint(code)) return {text.substr(0, 1), std::nullopt};
  return {{text.begin(), next}, code};
}

std::string_view trim(std::string_view text) { return boost::trim_copy_if(text, is_whitespace); }

std::string lowercase(std::string_view text) { return absl::AsciiStrToLower({text.data(), text.size()}); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  boost::split(parts, text, [=](char c) { return c == separator; });
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t most = 20;
  if (std::ssize(names) <= most) return join(names, ", ");
  return fmt::format("{} and {} more", join({names.begin(), names.begin() + most}, ", "), std::ssize(names) - most);
}

std::optional<unsigned long long> parse_unsigned(std::string_view digits) {
  unsigned long long value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const auto [bytes, code] = first_character(text);
    if (code && is_harmless(*code)) {
      safe += bytes;
    } else {
      for (const char byte : bytes) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    text.remove_prefix(bytes.size());
  }
  return safe;
}

std::string shorten(std::string_view text, std::size_t limit) {
  constexpr std::string_view ellipsis = "...";
  if (text.size() <= limit) return std::string(text);
  std::size_t kept = limit - std::min(limit, ellipsis.size());
  while (kept > 0 && utf::utf_traits<char>::is_trail(text[kept])) --kept;
  return std::string(text.substr(0, kept)).append(ellipsis.substr(0, limit));
}

std::string base64_encode(std::string_view bytes) { return absl::Base64Escape({bytes.data(), bytes.size()}); }

std::optional<std::string> base64_decode(std::string_view text) {
  std::string compact(text);
  std::erase_if(compact, is_whitespace);
  const std::size_t padding = compact.size() - std::min(compact.find('='), compact.size());
  if (padding > 2 || (padding > 0 && compact.back() != '=')) return std::nullopt;
  std::string bytes(compact.size(), '\0');
  const int length =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(compact.data()), static_cast<int>(compact.size()));
  if (length < static_cast<int>(padding)) return std::nullopt;
  bytes.resize(length - padding);
  return bytes;
}

std::optional<std::string> closest(std::string_view misspelt, const std::vector<std::string>& words) {
  std::optional<std::string> best;
  std::size_t least = std::max<std::size_t>(misspelt.size() / 3, 2) + 1;
  for (const auto& word : words) {
    const std::size_t distance = edit_distance(lowercase(misspelt), lowercase(word));
    if (distance < least) std::tie(least, best) = std::pair(distance, word);
  }
  return best;
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace hubtether
