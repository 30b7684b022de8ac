// What the fleet commands share: an administrator's connection to each hub, and what the hubs say of the fleet.
#pragma once

#include "hubtether/admin/logins.h"
#include "hubtether/fleet/roster.h"

namespace hubtether::admin {

// Which workers a command is for. With neither, all.
struct WorkerChoice {
  std::set<std::string> names;
  std::string selector;  // on the records' labels
};

class FleetSession : public Session {
 public:
  FleetSession(const fleet::FleetFile& fleet_file, Contexts its_contexts, const HubLogins& logins, Narrator narrator)
      : Session(fleet_file.common(), logins, std::move(narrator)),
        file(fleet_file),
        contexts(std::move(its_contexts)),
        roster(fleet_file),
        logins_(logins) {}

  const fleet::FleetFile& file;
  const Contexts contexts;
  fleet::Roster roster;

  enum class Reading { reports, reports_and_records };
  // From all hubs at once. False, with the reasons said, if none answers.
  Task<bool> read_hubs(Reading what = Reading::reports_and_records, std::string selector = "");
  // The reports again, from the hubs that are up, or from all. It tells of a hub only as that goes down.
  Task<> read_reports_again(bool also_down);
  // Reads the hubs, and returns those workers by name. Nothing, with the reason said, if the choice is a mistake.
  Task<std::optional<std::vector<std::string>>> choose_workers(WorkerChoice choice, Reading what);
  std::vector<std::size_t> hubs_ending_with(std::size_t last) const;  // those that are up
  bool is_up(std::size_t hub) const { return was_read_[hub] && !hubs[hub].failure(); }
  Duration probe_timeout() const;
  WallTime now() const;  // by the clock of a hub that is up
  kube::Query reports() const;

  // An outage is a warning, and a refusal an error.
  void cannot_use(const Cluster& cluster, const Error& why, const std::string& consequence = "");

 private:
  Task<> read_hub(std::size_t hub, Reading what, std::string selector, bool is_known_down = false);

  const HubLogins logins_;
  std::vector<bool> was_read_ = std::vector<bool>(hubs.size());
};

}  // namespace hubtether::admin
