// One line per message on stderr, whatever the message holds. Logging never waits for whoever reads stderr: a
// reader that stalls misses lines, and is told how many once it reads again.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace hubtether::log {

enum class Level { debug, info, warn, error };
enum class Format { text, json };

void configure(Level level, Format format);

// This thread's messages, of every level, go to `sink` instead; until it is set to null.
void redirect(std::function<void(Level, std::string_view)> sink);

void write(Level level, std::string_view message);

// What a line on stderr starts with to have this priority in systemd's journal. Empty if stderr is anything else.
std::string_view journal_prefix(Level level);

// How many lines stderr has missed since the process started.
std::uint64_t dropped_lines();

inline void debug(std::string_view message) { write(Level::debug, message); }
inline void info(std::string_view message) { write(Level::info, message); }
inline void warn(std::string_view message) { write(Level::warn, message); }
inline void error(std::string_view message) { write(Level::error, message); }

}  // namespace hubtether::log
