// Printing for people. Every piece of text is made harmless for a terminal here.
#pragma once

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
void print_json(const Json& value);

// To stderr. Returns `status`.
int complain(int status, const std::string& message);

}  // namespace hubtether::cli
