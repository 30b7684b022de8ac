#pragma once

#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "hubtether/core/result.h"

namespace hubtether {

// A file's bytes as UTF-8, without a byte order mark. As for kubectl, only that mark selects UTF-16.
Result<std::string> decode_text(std::string file);

struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;  // none for a byte that is not UTF-8
};
Character first_character(std::string_view text);

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
// A lazy view, since a text may have millions of lines.
inline auto lines_of(std::string_view text) {
  return text | std::views::split('\n') |
         std::views::transform([](auto line) { return std::string_view(line.begin(), line.end()); });
}
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string some_of(const std::vector<std::string>& names);  // the first of them, and how many more there are
inline std::string counted(std::size_t count, const std::string& noun) {  // "1 worker", "2 workers"
  return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}
std::optional<unsigned long long> parse_unsigned(std::string_view digits);

// Safe for one line of a log or terminal: control characters and invalid UTF-8 become escapes.
std::string printable(std::string_view text);

// At most `limit` bytes, cut between characters.
std::string shorten(std::string_view text, std::size_t limit);

std::string base64_encode(std::string_view bytes);
std::optional<std::string> base64_decode(std::string_view text);

// The word that `misspelt` most likely stands for, if any is close.
std::optional<std::string> closest(std::string_view misspelt, const std::vector<std::string>& words);

// The value of an environment variable, or "".
std::string environment(const char* name);

}  // namespace hubtether
