// Writes lines to a descriptor without ever making the caller wait for the reader.
//
// A thread does the writing. O_NONBLOCK is no alternative: it would change the descriptor for every process that shares
// it, and a write could then end in the middle of a line.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace hubtether {

// Any thread may call it. The descriptor must stay open for as long as a line is waiting.
class LineWriter {
 public:
  // Once this many bytes are waiting, new lines are dropped until the reader has caught up.
  static constexpr std::size_t max_backlog = std::size_t{1} << 20;

  // Called on the writer's thread when the reader has caught up, with the number of lines that it missed.
  using OnDrained = std::function<void(std::uint64_t missed)>;

  LineWriter(int descriptor, OnDrained on_drained);
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;
  ~LineWriter();

  // `line` ends with a line feed.
  void write(std::string line);

  // Waits for the backlog to be written: for at most half a second, and only while the reader is reading.
  void flush() const;

  // The lines that found the backlog full, or that the descriptor refused.
  std::uint64_t dropped() const;

 private:
  struct Backlog;
  std::shared_ptr<Backlog> backlog_;  // shared with the thread, which may be stuck in a write when this is destroyed
};

}  // namespace hubtether
