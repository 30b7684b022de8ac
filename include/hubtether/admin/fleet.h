// The fleet commands that write. Each can be run again after an interruption. What goes wrong is among the session's
// warnings and errors.
#pragma once

#include <span>

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/attributes.h"
#include "hubtether/fleet/claims.h"

namespace hubtether::admin {

struct EnrollOptions {
  std::string folder;  // of one worker's files; several each get a folder in it
  std::string key_file;
  Duration token_lifetime;
  fleet::Edits edits;
  bool replace = false;    // the name is taken from whichever cluster has it
  bool hubs_only = false;  // what a worker needs on itself is left in its folder
};

struct Enrolled {
  std::string worker, folder;
  std::vector<std::string> hubs, files;
  std::optional<std::string> follows;
  std::optional<Duration> may_be_off_for;  // before a token that it renews could expire
  bool has_failed = false;

  bool is_complete() const { return !has_failed && !files.empty(); }
};

struct Enrollments {
  std::vector<Enrolled> workers;
  bool is_misconfigured = false;  // workers would not trust a hub, so nothing was written
};

// All that each worker needs on the hubs, on itself and in its folder. It fails only for what it was given, and then
// before anything is written on a cluster.
Task<Result<Enrollments>> enroll(FleetSession& session, const std::vector<config::Config>& workers,
                                 EnrollOptions options);

// Brings the workers' roles on the hubs that are up in line with the fleet file. Returns those for which it has.
Task<std::vector<std::string>> renew_rights(FleetSession& session, WorkerChoice choice);

// What the edits would change on each chosen worker's records. None, with the reason said, if they cannot be made.
Task<std::vector<fleet::WorkerUpdate>> plan_updates(FleetSession& session, WorkerChoice choice,
                                                    const fleet::Edits& edits);
// Notes in `updates` what was written, and returns false after an error. `again` says how to finish later.
Task<bool> write_updates(FleetSession& session, std::span<fleet::WorkerUpdate> updates, std::string again);

// Something of a worker that a cluster still has.
struct Remnant {
  std::string cluster, object, remark;
};

struct Removed {
  std::map<std::string, std::size_t> deleted;  // how many objects, by cluster
  std::vector<std::string> left;               // what was to go and is still there, or may be
};

// `agree` is shown what would go, unless that is nothing. `timeout` is for objects that wait for finalizers.
Task<Removed> remove_worker(FleetSession& session, const config::Config& worker, Duration timeout,
                            std::function<bool(const std::vector<Remnant>&)> agree);

// By name. None if that hub cannot be promoted.
Task<std::vector<fleet::Move>> plan_promotion(FleetSession& session, std::size_t hub, WorkerChoice choice);
bool passes_preflight(FleetSession& session, std::size_t hub, const std::vector<fleet::Move>& moves, bool force);
// Writes the claims, waits for the workers' reports, and notes in `moves` what became of each.
Task<> promote_fleet(FleetSession& session, std::size_t hub, std::vector<fleet::Move>& moves, Duration timeout);

}  // namespace hubtether::admin
