#include "hubtether/core/log.h"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <mutex>

#include "hubtether/core/json.h"
#include "hubtether/core/line_writer.h"
#include "hubtether/core/text.h"

namespace hubtether::log {
namespace {

constexpr std::size_t max_line = 4096;
constexpr const char* text_pattern = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
constexpr const char* json_pattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})";

spdlog::level::level_enum to_spdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

Level from_spdlog(spdlog::level::level_enum level) { return static_cast<Level>(level - spdlog::level::debug); }

// A child whose stderr was redirected still inherits the variable, so its presence alone says nothing.
bool stderr_is_journal() {
  struct stat status{};
  return fstat(STDERR_FILENO, &status) == 0 &&
         environment("JOURNAL_STREAM") == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

// An error, so that no log level hides it.
void report_missed(std::uint64_t count) {
  error(fmt::format("dropped {} log lines because standard error was not being read", count));
}

// spdlog's own sinks block, and its async logger needs a newer libstdc++ than RHEL 9 has.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  LineWriter writer{STDERR_FILENO, report_missed};

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    line.append(journal_prefix(from_spdlog(message.level)));
    formatter_->format(message, line);
    writer.write({line.data(), line.size()});
  }
  void flush_() override { writer.flush(); }
};

class Output {
 public:
  Output() { configure(Level::info, Format::text); }

  void configure(Level level, Format format) {
    const std::scoped_lock lock(mutex_);
    format_ = format;
    logger_.set_level(to_spdlog(level));
    logger_.set_pattern(format == Format::json ? json_pattern : text_pattern, spdlog::pattern_time_type::utc);
  }

  void write(Level level, std::string_view message) {
    if (!logger_.should_log(to_spdlog(level))) return;
    const std::scoped_lock lock(mutex_);
    std::string line = printable(shorten(message, max_line));
    if (format_ == Format::json) line = dump(line);
    logger_.log(to_spdlog(level), spdlog::string_view_t(line));
  }

  const LineWriter& writer() const { return sink_->writer; }

 private:
  std::mutex mutex_;  // the writer's thread logs too, in report_missed()
  std::shared_ptr<StderrSink> sink_ = std::make_shared<StderrSink>();
  spdlog::logger logger_{"hubtether", sink_};
  Format format_ = Format::text;
};

// Never destroyed, since the writer's thread runs on while the process exits.
Output& output() {
  static Output* const instance = [] {
    std::atexit([] { output().writer().flush(); });
    return new Output;
  }();
  return *instance;
}

thread_local std::function<void(Level, std::string_view)> redirected;

}  // namespace

void configure(Level level, Format format) { output().configure(level, format); }

void redirect(std::function<void(Level, std::string_view)> sink) { redirected = std::move(sink); }

void write(Level level, std::string_view message) {
  redirected ? redirected(level, message) : output().write(level, message);
}

std::string_view journal_prefix(Level level) {
  static const bool wanted = stderr_is_journal();
  constexpr std::array<std::string_view, 4> prefixes{"<7>", "<6>", "<4>", "<3>"};  // see sd-daemon(3)
  return wanted ? prefixes.at(static_cast<std::size_t>(level)) : "";
}

std::uint64_t dropped_lines() { return output().writer().dropped(); }

}  // namespace hubtether::log
