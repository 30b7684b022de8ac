#include "hubtether/core/line_writer.h"

#include <poll.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

namespace hubtether {
namespace {

using namespace std::chrono_literals;

constexpr auto longest_flush = 500ms;
constexpr auto longest_pause = 50ms;  // stop waiting for a reader that reads nothing for this long
constexpr auto no_timeout = -1ms;

bool is_regular_file(int descriptor) {
  struct stat status{};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

bool wait_for_room(int descriptor, std::chrono::milliseconds timeout) {
  pollfd wanted{.fd = descriptor, .events = POLLOUT};
  return poll(&wanted, 1, static_cast<int>(timeout.count())) != 0;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    if (const ssize_t count = write(descriptor, bytes.data(), bytes.size()); count > 0) {
      bytes.remove_prefix(count);
    } else if (count < 0 && (errno == EINTR || errno == EAGAIN)) {
      wait_for_room(descriptor, no_timeout);  // another process may have made the descriptor non-blocking
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

struct LineWriter::Backlog {
  Backlog(int target, OnDrained callback) : descriptor(target), on_drained(std::move(callback)) {
    sem_init(&work, 0, 0);
  }
  ~Backlog() { sem_destroy(&work); }

  void deliver(std::string_view line) {
    if (!write_all(descriptor, line)) ++dropped;
  }

  void push(std::string line) {
    const std::scoped_lock lock(mutex);
    if (missed > 0 || bytes >= max_backlog) {
      ++missed;
      ++dropped;
      return;
    }
    bytes += line.size();
    lines.push_back(std::move(line));
    sem_post(&work);
  }

  // The thread. It writes each line on its own, so that another writer to the same pipe cannot cut into one.
  void run() {
    while (true) {
      if (sem_wait(&work) != 0) continue;  // interrupted by a signal
      std::unique_lock lock(mutex);
      if (lines.empty()) return;
      const std::string line = std::move(lines.front());
      lines.pop_front();

      lock.unlock();
      deliver(line);
      lock.lock();

      bytes -= line.size();
      if (!lines.empty() || missed == 0) continue;
      const std::uint64_t count = std::exchange(missed, 0);
      lock.unlock();
      on_drained(count);
    }
  }

  const int descriptor;
  const bool to_file = is_regular_file(descriptor);  // a file has no reader to wait for, so it needs no thread
  const OnDrained on_drained;
  std::atomic<std::uint64_t> dropped = 0;

  // Posted once for each line, and once more to end the thread. A condition variable would need a newer libstdc++ than
  // RHEL 9 has.
  sem_t work{};

  std::mutex mutex;  // for what follows; never held during a write
  std::deque<std::string> lines;
  std::atomic<std::size_t> bytes = 0;  // of `lines`, and of the line being written
  std::uint64_t missed = 0;            // since the backlog was last empty
};

LineWriter::LineWriter(int descriptor, OnDrained on_drained)
    : backlog_(std::make_shared<Backlog>(descriptor, std::move(on_drained))) {
  if (!backlog_->to_file) std::thread(&Backlog::run, backlog_).detach();
}

LineWriter::~LineWriter() { sem_post(&backlog_->work); }

void LineWriter::write(std::string line) {
  backlog_->to_file ? backlog_->deliver(line) : backlog_->push(std::move(line));
}

void LineWriter::flush() const {
  const auto deadline = std::chrono::steady_clock::now() + longest_flush;
  while (backlog_->bytes > 0 && std::chrono::steady_clock::now() < deadline &&
         wait_for_room(backlog_->descriptor, longest_pause)) {
    std::this_thread::sleep_for(1ms);
  }
}

std::uint64_t LineWriter::dropped() const { return backlog_->dropped; }

}  // namespace hubtether
