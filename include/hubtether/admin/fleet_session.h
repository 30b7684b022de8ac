// What the fleet commands share: an administrator's connection to each hub, and what the hubs say of the fleet.
#pragma once

#include "hubtether/admin/logins.h"
#include "hubtether/fleet/roster.h"

namespace hubtether::admin {

class FleetSession : public Session {
 public:
  FleetSession(const fleet::FleetFile& fleet_file, Contexts its_contexts, const HubLogins& logins, Narrator narrator)
      : Session(fleet_file.common(), logins, std::move(narrator)),
        file(fleet_file),
        contexts(std::move(its_contexts)),
        roster(fleet_file) {}

  const fleet::FleetFile& file;
  const Contexts contexts;
  fleet::Roster roster;

  enum class Reading { reports, reports_and_records };
  // From all hubs at once. False, with the reasons said, if none answers.
  Task<bool> read_hubs(Reading what = Reading::reports_and_records);
  bool is_up(std::size_t hub) const { return was_read_[hub] && !hubs[hub].failure(); }
  Duration probe_timeout() const;
  WallTime now() const;  // by the clock of a hub that is up
  kube::Query reports() const;

  // An outage is a warning, and a refusal an error.
  void cannot_use(const Cluster& cluster, const Error& why, const std::string& consequence = "");

 private:
  Task<> read_hub(std::size_t hub, Reading what);

  std::vector<bool> was_read_ = std::vector<bool>(hubs.size());
};

}  // namespace hubtether::admin
