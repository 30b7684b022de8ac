#include "hubtether/holds/job_runs.h"

namespace hubtether::holds {

JobRuns::JobRuns(std::vector<ObjectId> oldest_first)
    : ids_(std::move(oldest_first)), known_(ids_.begin(), ids_.end()) {}

// Format 1 has the plain hash of a Job that came from a Secret, too. add() replaces that.
bool JobRuns::has_run(const DesiredObject& desired) const {
  if (!desired.once) return false;
  return known_.contains(desired.run_id) || (desired.secret && known_.contains(object_id(desired.body)));
}

void JobRuns::add(const DesiredObject& desired) {
  if (!known_.insert(desired.run_id).second) return;
  if (const ObjectId plain = object_id(desired.body); desired.secret && known_.erase(plain) > 0)
    std::erase(ids_, plain);
  ids_.push_back(desired.run_id);
  changed_ = true;
}

void JobRuns::forget_oldest(const table::ObjectTable& objects) {
  if (ids_.size() < forget_at_) return;
  std::set<ObjectId> wanted;
  for (const auto& [key, state] : objects.entries()) {
    for (const HubDesired& each : state.desired) {
      if (each.object->once) wanted.insert({each.object->run_id, object_id(each.object->body)});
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
