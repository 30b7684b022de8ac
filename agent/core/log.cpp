#include "hubtether/core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "hubtether/core/json.h"
#include "hubtether/core/text.h"

namespace hubtether::log {
namespace {

constexpr std::size_t max_line = 4096;

spdlog::level::level_enum to_spdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

struct Output {
  spdlog::logger logger{"hubtether", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  Format format = Format::text;

  Output() { use(Format::text); }

  void use(Format chosen) {
    format = chosen;
    logger.set_pattern(format == Format::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
                                              : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                       spdlog::pattern_time_type::utc);
  }
};

Output& output() {
  static Output instance;
  return instance;
}

thread_local std::function<void(Level, std::string_view)> redirected;

}  // namespace

void redirect(std::function<void(Level, std::string_view)> sink) { redirected = std::move(sink); }

void configure(Level level, Format format) {
  output().logger.set_level(to_spdlog(level));
  output().use(format);
}

void write(Level level, std::string_view message) {
  if (redirected) return redirected(level, message);
  if (!output().logger.should_log(to_spdlog(level))) return;
  std::string line = printable(shorten(message, max_line));
  if (output().format == Format::json) line = dump(line);
  output().logger.log(to_spdlog(level), spdlog::string_view_t(line));
}

}  // namespace hubtether::log
