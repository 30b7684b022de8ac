// When a rule's report to the hub is rendered. It lets changes go first, and covers many of them in one write.
#pragma once

#include "hubtether/plan/planner.h"
#include "hubtether/table/source_tracker.h"

namespace hubtether::engine {

class ReportSchedule {
 public:
  // Both must outlive it.
  ReportSchedule(const plan::Planner& planner, const table::SourceTracker& tracker)
      : planner_(planner), tracker_(tracker) {}

  void restart();  // after a switch, whose writes go first too

  // Call whenever anything may have changed. `is_stale` says that something else than a status has.
  bool is_due(MonoTime now, bool is_stale);
  std::optional<MonoTime> next_look() const;

  // Call before the report is rendered, when it asks for the statuses, and with its result.
  void rendering() { statuses_seen_.reset(); }
  std::vector<rules::SourceStatus> statuses();
  void rendered(const rules::Rendering* report, MonoTime now);  // null if it was set aside

 private:
  std::vector<rules::SourceStatus> current_statuses() const;

  const plan::Planner& planner_;
  const table::SourceTracker& tracker_;
  std::optional<MonoTime> news_at_, again_at_;
  MonoTime rests_until_;
  std::optional<std::vector<rules::SourceStatus>> looked_at_;  // from is_due() until rendered()
  std::optional<std::size_t> statuses_seen_;                   // a hash, if the report asked for them
  std::uint64_t revision_seen_ = 0;                            // the planner's, at the last look at them
};

}  // namespace hubtether::engine
