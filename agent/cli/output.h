// Printing for people. Every piece of text is made harmless for a terminal here.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hubtether/core/json.h"

namespace hubtether::cli {

enum class Tone { plain, good, warning, bad };

struct Cell {
  Cell(std::string content, Tone colour = Tone::plain) : text(std::move(content)), tone(colour) {}
  Cell(const char* content) : text(content) {}

  std::string text;
  Tone tone = Tone::plain;
};
using Table = std::vector<std::vector<Cell>>;

void print_line(const std::string& line = "");
void print_table(const Table& rows);
void print_section(const Table& table);  // after an empty line, unless it has only its headings
void print_json(const Json& value);
// Prints `object` with one more member, a list whose items are made one at a time.
void print_json_with_list(const Json& object, const char* key, std::size_t count,
                          const std::function<Json(std::size_t)>& item);

Cell count_cell(std::size_t count, Tone if_any);
Tone tone_of_phase(const std::string& phase);

// A question for yes or no, on stderr. Nothing if standard input has ended, or else there is no terminal.
std::optional<bool> ask(const std::string& question, bool is_input_taken);

// One line on stderr that is rewritten in place, and only if that is a terminal.
void show_progress(const std::string& line);

// To stderr. Returns `status`.
int complain(int status, const std::string& message);

}  // namespace hubtether::cli
