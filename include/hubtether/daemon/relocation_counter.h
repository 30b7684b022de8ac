// Counts the relocations that one hub's record shows, under the names and reasons that Hive counts them by. Pure.
#pragma once

#include "hubtether/daemon/status.h"

namespace hubtether::daemon {

// Hive aborts a move by clearing the annotation. The reason comes with its next write, if there is one.
class RelocationCounter {
 public:
  static constexpr Duration wait_for_reason = 5s;

  explicit RelocationCounter(Counters& counters) : counters_(counters) {}

  // For every version of the record, in order.
  void note_version(const election::Record& record, bool hub_in_use, MonoTime now);
  // Counts an abort whose reason has not shown in time.
  void note_time(MonoTime now);

 private:
  struct Abort {
    std::string name;
    MonoTime count_at;
  };

  void count_abort(const char* reason);
  bool has_room() const;

  Counters& counters_;
  std::optional<election::Record> last_;
  bool counts_ = false;
  std::optional<Abort> abort_;  // seen, and not yet counted
};

}  // namespace hubtether::daemon
