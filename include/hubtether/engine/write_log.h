// Says in the log what each job did. A first sync or a switch may write thousands of objects, so past a burst the lines
// are only counted. Deletions are always named.
#pragma once

#include <set>

#include "hubtether/plan/job.h"

namespace hubtether::engine {

class WriteLog {
 public:
  static constexpr int burst = 100;                 // lines
  static constexpr Duration line_regained = 100ms;  // after this long

  void note(const plan::Job& job, const plan::JobResult& result, MonoTime now);
  // Says how many lines were left out, once the burst is over. Returns when to call it again.
  std::optional<MonoTime> sum_up(MonoTime now);

 private:
  struct Allowance {
    std::size_t refused = 0;
    MonoTime last_refused, spent_until;

    bool take(MonoTime now);
  };

  void note_warning(const std::string& line, MonoTime now);

  Allowance writes_, warnings_;
  std::set<std::size_t> warned_;  // hashes of the lines
};

}  // namespace hubtether::engine
