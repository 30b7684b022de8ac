// The contents of the hooks and the Jobs with a TTL that have been created. Once such a Job is removed, only this
// memory keeps it from being run again. It must survive a restart. Pure.
#pragma once

#include <set>
#include <vector>

#include "hubtether/holds/holds.h"
#include "hubtether/table/object_table.h"

namespace hubtether::holds {

class JobRuns {
 public:
  // Of those that no hub wants any more. A lagging standby may yet bring one of them back.
  static constexpr std::size_t kept_unwanted = 1000;

  explicit JobRuns(std::vector<ObjectId> oldest_first = {});

  bool has_run(const DesiredObject& desired) const;
  void add(const DesiredObject& desired);
  // Call only while the table shows all that the followed hub wants.
  void forget_oldest(const table::ObjectTable& objects);

  const std::vector<ObjectId>& oldest_first() const { return ids_; }
  bool take_change() { return std::exchange(changed_, false); }

 private:
  std::vector<ObjectId> ids_;
  std::set<ObjectId> known_;
  std::size_t forget_at_ = 2 * kept_unwanted;  // a pass over the table is worth it at this size
  bool changed_ = false;
};

}  // namespace hubtether::holds
