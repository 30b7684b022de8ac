#include "output.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "hubtether/core/log.h"
#include "hubtether/core/text.h"

namespace hubtether::cli {
namespace {

std::string coloured(const std::string& text, Tone tone) {
  static const bool wanted =
      isatty(STDOUT_FILENO) == 1 && environment("NO_COLOR").empty() && environment("TERM") != "dumb";
  constexpr std::array<const char*, 4> codes{"", "\x1b[32m", "\x1b[33m", "\x1b[31m"};
  return wanted && tone != Tone::plain ? codes.at(static_cast<std::size_t>(tone)) + text + "\x1b[0m" : text;
}

}  // namespace

void print_line(const std::string& line) { std::puts(printable(line).c_str()); }

void print_table(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i].text).size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string text = printable(row[i].text);
      line += coloured(text, row[i].tone);
      if (i + 1 < row.size()) line.append(widths[i] - text.size() + 2, ' ');
    }
    std::puts(line.erase(line.find_last_not_of(' ') + 1).c_str());
  }
}

void print_json(const Json& value) { std::puts(value.dump(2, ' ', true, Json::error_handler_t::replace).c_str()); }

int complain(int status, const std::string& message) {
  std::fflush(stdout);
  const std::string priority(log::journal_prefix(status == 0 ? log::Level::warn : log::Level::error));
  std::fputs((priority + "hubtether: " + printable(message) + "\n").c_str(), stderr);
  return status;
}

}  // namespace hubtether::cli
