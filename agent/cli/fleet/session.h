// What the fleet commands share: an administrator's connection to each hub, and what the hubs say of the fleet.
#pragma once

#include <deque>

#include "../admin.h"
#include "../commands.h"
#include "hubtether/fleet/roster.h"

namespace hubtether::cli {

class FleetSession {
 public:
  // `hubs` is parallel to the file's.
  FleetSession(const fleet::FleetFile& fleet_file, const Options& given,
               const std::vector<Result<kube::Access>>& hub_access);

  const fleet::FleetFile& file;
  const Options& options;
  Scope scope;
  std::deque<Admin> hubs;
  fleet::Roster roster;

  enum class Reading { reports, reports_and_records };
  // From all hubs at once. False, with the reasons said, if none answers.
  Task<bool> read_hubs(Reading what);
  bool is_up(std::size_t hub) const { return was_read_[hub] && !hubs[hub].failure(); }
  Duration probe_timeout() const;
  WallTime now() const;  // by the clock of a hub that is up

  kube::Query record_of(const std::string& worker) const;
  kube::Query reports() const;
  Result<std::string> ca_for_workers(std::size_t hub);

  // Said at once on standard error, and again in the JSON.
  void warn(const std::string& message);
  void error(const std::string& message);
  // An outage is a warning, and a refusal an error.
  void cannot_use(const Admin& cluster, const Error& why, const std::string& consequence = "");

  // Prints `result` with -o json, and gives the exit status.
  int conclude(Json result) const;
  Json messages() const { return {{"warnings", warnings_}, {"errors", errors_}}; }

 private:
  Task<> read_hub(std::size_t hub, Reading what);

  std::vector<bool> was_read_;
  std::vector<std::string> warnings_, errors_;
};

// By the context that is named as a hub or a worker, or as --context says.
Result<kube::Access> admin_access(const Options& options, const std::string& name);

}  // namespace hubtether::cli
