// The fleet as the hubs show it: each worker's newest report, and its record on each hub. Pure.
#pragma once

#include <map>

#include "hubtether/fleet/fleet_file.h"
#include "hubtether/hub/report.h"
#include "hubtether/rules/profile.h"

namespace hubtether::fleet {

struct StoredRecord {
  election::Record read;
  bool enrolled = false;  // `enroll` made it
  bool mirrored = false;  // KubeSlice's mirror made it
  bool selected = false;  // it matches the command's label selector
  Labels labels, values;

  rules::Profile profile(const std::string& worker) const;  // it refers to this record
  const std::optional<election::Claim>& claim() const {
    return read.field_claim ? read.field_claim : read.annotation_claim;
  }
};

struct Member {
  bool in_fleet = false;  // it has a Lease, or a record that `enroll` made; any other record is not enough
  std::optional<hub::ReceivedReport> latest;
  bool is_current = false;                      // as that report was when it was read
  std::string defect;                           // of a report that cannot be read
  std::map<std::size_t, StoredRecord> records;  // by hub

  std::string why_silent() const;  // empty if it is not, and else completes "worker-1: ..."
  // As it last reported; null if it has no key, or has not reported.
  const UpdateStatus* updates() const { return latest && latest->report.updates ? &*latest->report.updates : nullptr; }
  bool follows(const std::string& hub) const;
  bool has_record_on(std::size_t hub) const { return records.contains(hub) && !records.at(hub).read.complete(); }
};

class Roster {
 public:
  explicit Roster(const FleetFile& file) : file_(file) {}

  // Both pass over an object that is not of this fleet. The first returns the worker's name, or an empty one.
  // `now` is by the clock of the hub that has the Lease.
  std::string take_lease(const Json& lease, WallTime now);
  void take_record(std::size_t hub, const Json& record);
  void drop_record(std::size_t hub, const std::string& worker);
  void select_record(std::size_t hub, const Json& record);  // once it has been taken
  void age_reports(WallTime now);                           // for a command that runs long

  const std::map<std::string, Member>& members() const { return members_; }
  const Member& member(const std::string& worker) const;  // an empty one, if the hubs know nothing of it

 private:
  const FleetFile& file_;
  std::map<std::string, Member> members_;
};

}  // namespace hubtether::fleet
