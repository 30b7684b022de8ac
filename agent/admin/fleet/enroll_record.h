// One worker's records, as `fleet enroll` makes them: with the claim that it is to follow, its labels and its values.
#pragma once

#include "hubtether/admin/fleet.h"

namespace hubtether::admin {

class WorkerRecords {
 public:
  WorkerRecords(FleetSession& session, const config::Config& config, const fleet::Edits& edits)
      : session_(session), config_(config), name_(config.record.name), edits_(edits) {}

  std::optional<fleet::Followed> followed;

  Task<Result<>> read(std::size_t hub);                  // on every hub, before any is written
  Task<Result<std::string>> enroll_on(std::size_t hub);  // returns what became of the record, for people
  Task<bool> edit();                                     // the records that were there before

 private:
  std::size_t own_hub() const { return followed ? followed->hub : 0; }
  Json identity() const;
  Task<bool> is_mirrored(std::size_t hub);
  Task<Result<>> create(std::size_t hub);

  FleetSession& session_;
  const config::Config& config_;
  const std::string& name_;
  const fleet::Edits& edits_;
  std::map<std::size_t, fleet::Attributes> attributes_;  // by hub
};

}  // namespace hubtether::admin
