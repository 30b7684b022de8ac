#include "hubtether/holds/job_runs.h"

namespace hubtether::holds {

JobRuns::JobRuns(std::vector<ObjectId> oldest_first)
    : ids_(std::move(oldest_first)), known_(ids_.begin(), ids_.end()) {}

bool JobRuns::has_run(const DesiredObject& desired) const {
  return desired.once && (known_.contains(desired.run_id) || known_.contains(desired.former_run_id));
}

void JobRuns::add(const DesiredObject& desired) {
  if (!known_.insert(desired.run_id).second) return;
  if (desired.former_run_id != desired.run_id && known_.erase(desired.former_run_id) > 0)
    std::erase(ids_, desired.former_run_id);
  ids_.push_back(desired.run_id);
  changed_ = true;
}

void JobRuns::forget_oldest(const table::ObjectTable& objects) {
  if (ids_.size() < forget_at_) return;
  std::set<ObjectId> wanted;
  for (const auto& [key, state] : objects.entries()) {
    for (const HubDesired& each : state.desired) {
      if (each.object->once) wanted.insert({each.object->run_id, each.object->former_run_id});
    }
  }
  std::vector<ObjectId> kept;
  std::size_t unwanted = 0;
  for (auto id = ids_.rbegin(); id != ids_.rend(); ++id) {
    if (wanted.contains(*id) || ++unwanted <= kept_unwanted) kept.push_back(*id);
  }
  ids_.assign(kept.rbegin(), kept.rend());
  known_ = {ids_.begin(), ids_.end()};
  forget_at_ = ids_.size() + kept_unwanted;
  changed_ = true;
}

}  // namespace hubtether::holds
