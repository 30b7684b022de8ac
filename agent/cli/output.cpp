#include "output.h"

#include <sys/ioctl.h>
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
  return wanted && tone != Tone::plain && !text.empty() ? codes.at(static_cast<std::size_t>(tone)) + text + "\x1b[0m"
                                                        : text;
}

std::string as_ascii(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', true, Json::error_handler_t::replace);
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

void print_section(const Table& table) {
  if (table.size() <= 1) return;
  print_line();
  print_table(table);
}

void print_json(const Json& value) { std::puts(as_ascii(value, 2).c_str()); }

void print_json_with_list(const Json& object, const char* key, std::size_t count,
                          const std::function<Json(std::size_t)>& item) {
  std::string opening = "{\n";
  for (const auto& [name, value] : members(object)) opening += "  " + dump(name) + ": " + as_ascii(value) + ",\n";
  std::puts((opening + "  " + dump(key) + ": [").c_str());
  for (std::size_t index = 0; index < count; ++index)
    std::puts(("    " + as_ascii(item(index)) + (index + 1 < count ? "," : "")).c_str());
  std::puts("  ]\n}");
}

Cell count_cell(std::size_t count, Tone if_any) { return {std::to_string(count), count > 0 ? if_any : Tone::plain}; }

Tone tone_of_phase(const std::string& phase) {
  return phase == "Following" ? Tone::good : phase == "Frozen" ? Tone::warning : Tone::bad;
}

std::optional<bool> ask(const std::string& question, bool is_input_taken) {
  if (is_input_taken && std::freopen("/dev/tty", "r", stdin) == nullptr) return std::nullopt;
  std::fflush(stdout);
  std::fputs(("\n" + printable(question) + " [y/N] ").c_str(), stderr);
  std::array<char, 64> line{};
  const bool answered = std::fgets(line.data(), line.size(), stdin) != nullptr;
  if (!answered || isatty(STDIN_FILENO) == 0) std::fputs("\n", stderr);
  const std::string answer = lowercase(trim(line.data()));
  return answered ? std::optional(answer == "y" || answer == "yes") : std::nullopt;
}

void show_progress(const std::string& line) {
  static bool is_shown = false;
  winsize screen{};
  const std::size_t width = ioctl(STDERR_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_col > 0 ? screen.ws_col : 80;
  if ((is_shown || !line.empty()) && isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb")
    std::fputs(("\r" + shorten(printable(line), width - 1) + "\x1b[K").c_str(), stderr);
  is_shown = !line.empty();
}

int complain(int status, const std::string& message) {
  std::fflush(stdout);
  const std::string priority(log::journal_prefix(status == 0 ? log::Level::warn : log::Level::error));
  std::fputs((priority + "hubtether: " + printable(message) + "\n").c_str(), stderr);
  return status;
}

}  // namespace hubtether::cli
