#include "report_schedule.h"

#include <algorithm>

#include "hubtether/report/report.h"

namespace hubtether::engine {
namespace {

constexpr Duration head_start = 200ms;  // of a change, before its report
constexpr Duration rest_after_write = 1s;
// A look passes over every source, so the rest after it grows with their number.
constexpr Duration rest_per_source = 1ms, longest_rest = 10s;

std::size_t hash_of_statuses(const std::vector<rules::SourceStatus>& statuses) {
  std::size_t hash = 0;
  for (const auto& [source, generation, outcome] : statuses) {
    for (const std::size_t piece : {std::hash<std::string>()(source), static_cast<std::size_t>(generation),
                                    static_cast<std::size_t>(outcome.state), std::hash<std::string>()(outcome.message)})
      hash = 1'000'003 * hash + piece;
  }
  return hash;
}

}  // namespace

void ReportSchedule::restart() {
  news_at_.reset();
  rests_until_ = {};
}

bool ReportSchedule::is_due(MonoTime now, bool is_stale) {
  is_stale |= again_at_ && now >= *again_at_;
  if (!news_at_ && (is_stale || statuses_seen_)) news_at_ = now;
  if (!news_at_ || now < *next_look()) return false;
  news_at_.reset();
  if (!statuses_seen_) return true;
  if (!is_stale && revision_seen_ == planner_.revision() && planner_.idle()) return false;
  revision_seen_ = planner_.revision();
  rests_until_ = now + std::min(static_cast<int>(tracker_.size()) * rest_per_source, longest_rest);
  looked_at_ = current_statuses();
  if (!is_stale && statuses_seen_ == hash_of_statuses(*looked_at_)) looked_at_.reset();
  return looked_at_.has_value();
}

std::optional<MonoTime> ReportSchedule::next_look() const {
  return news_at_ ? std::max(*news_at_ + head_start, rests_until_) : again_at_;
}

std::vector<rules::SourceStatus> ReportSchedule::current_statuses() const {
  return tracker_.statuses(std::bind_front(report::outcome_of, std::cref(planner_.view())));
}

std::vector<rules::SourceStatus> ReportSchedule::statuses() {
  std::vector<rules::SourceStatus> statuses = looked_at_ ? std::move(*looked_at_) : current_statuses();
  statuses_seen_ = hash_of_statuses(statuses);
  return statuses;
}

void ReportSchedule::rendered(const rules::Rendering* report, MonoTime now) {
  looked_at_.reset();
  again_at_.reset();
  if (report == nullptr) return;
  if (report->again_after) again_at_ = now + *report->again_after;
  const bool writes = std::ranges::any_of(report->sources, [](const auto& source) {
    return std::ranges::count(source.second.objects, rules::Mode::edit, &rules::Desired::mode) > 0;
  });
  if (writes) rests_until_ = std::max(rests_until_, now) + rest_after_write;
}

}  // namespace hubtether::engine
