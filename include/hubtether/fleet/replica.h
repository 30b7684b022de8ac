// How each standby stands with every source: it turns the table's changes into steps, brakes deletions, and queues the
// rest. Pure: time is an argument.
#pragma once

#include "hubtether/core/brake.h"
#include "hubtether/fleet/copy_rules.h"

namespace hubtether::fleet {

struct StandbyStatus {
  static constexpr std::size_t max_problems = 20;
  struct Problem {
    std::string source, why;
  };

  std::string name, error;
  std::size_t in_step = 0, pending = 0, failed = 0, left_alone = 0;
  std::uint64_t writes = 0;  // by whoever carries the steps out
  Duration lag{};            // of the oldest that is pending or has failed
  std::vector<Problem> problems;
};

class Replica {
 public:
  // Both must outlive it.
  Replica(const FleetFile& file, Roster& roster);

  SourceTable& table() { return table_; }
  const Directions& directions() const { return directions_; }

  // Call after the table has changed. Returns when to call it again even if it does not.
  std::optional<MonoTime> advance(MonoTime now);

  std::vector<CopyStep> steps_for(std::size_t hub) const;  // all that is not in step there
  std::optional<CopyStep> next_step(MonoTime now);         // it must be finished
  Sequence received(const CopyStep& step) const;           // when the last reason for it arrived
  // The claims and the standby's copy are as they were. A later change on the Active gets a step of its own.
  bool still_stands(const CopyStep& step) const;
  void finish(const CopyStep& step, const Result<>& outcome, MonoTime now);

  std::vector<StandbyStatus> status(MonoTime now) const;

 private:
  using Place = std::pair<SourceRef, std::size_t>;  // with the standby
  enum class Deletion { unjudged, cleared, braked };
  struct Standing {
    CopyAction action = CopyAction::none;
    CopyObstacle obstacle = CopyObstacle::none;
    Deletion deletion = Deletion::unjudged;
    bool is_running = false;
    int failures = 0;
    MonoTime since;  // it has not been in step
    std::string error;
    std::optional<std::pair<MonoTime, Sequence>> turn;  // in the queue
  };
  struct RecentDeletion {
    MonoTime at;
    Place place;
  };

  std::optional<CopyStep> step_at(const Place& place) const;
  bool redirect(const std::string& worker);
  void review(const SourceRef& source, MonoTime now);
  void note(const Place& place, const std::optional<CopyStep>& step, MonoTime now);
  void enqueue(const Place& place, Standing& standing, MonoTime due);
  void dequeue(Standing& standing);
  std::optional<MonoTime> judge_deletions(MonoTime now);

  const FleetFile& file_;
  const Roster& roster_;
  const election::Settings settings_;
  const Brake brake_;
  SourceTable table_;
  Readership readership_{file_};
  Directions directions_;
  const CopyContext context_{file_, roster_, table_, readership_, directions_};
  Sequence redirected_at_ = 0;
  std::map<Place, Standing> standings_;
  // Changes that a watch showed come first, then those of a list, and marks last.
  std::array<std::map<std::pair<MonoTime, Sequence>, Place>, 3> queues_;
  std::map<std::string, MonoTime> quiet_at_;  // by namespace, while it has deletions to judge
  std::vector<RecentDeletion> recent_;
};

}  // namespace hubtether::fleet
