// The commands other than `run`. Each returns its exit status.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/admin/holds.h"

namespace hubtether::cli {

inline constexpr int fine = 0, finding = 1, misuse = 2;

struct Options {
  std::string config_path, output, hub;
  std::string kubeconfig, context;  // an operator's own credential
  bool own_login = false;           // by those two, or by $KUBECONFIG
  std::string agent_ns;             // instead of the config's worker.namespace
  std::string duration = "1h", user;
  admin::HoldSelection holds;
  bool offline = false, all = false, for_hub = false, dry_run = false, secrets = false;
  std::string shell;

  // Of the fleet commands.
  std::string worker, out, token_lifetime = "2160h", timeout = "1m";
  std::vector<std::string> contexts, workers;
  bool yes = false, force = false;

  bool json() const { return output == "json"; }
};

// With -o json, prints `result` with the session's messages. Returns the exit status.
int conclude(const admin::Session& session, const Options& options, Json result);

using Command = Task<int> (*)(admin::Session&, const Options&);

Task<int> check(admin::Session& session, const Options& options);
int check_fleet_file(const Options& options);  // `check --offline`, given one
Task<int> status(admin::Session& session, const Options& options);
Task<int> diff(admin::Session& session, const Options& options);
Task<int> promote(admin::Session& session, const Options& options);
Task<int> pin(admin::Session& session, const Options& options);
Task<int> unpin(admin::Session& session, const Options& options);
Task<int> pause(admin::Session& session, const Options& options);
Task<int> resume(admin::Session& session, const Options& options);
Task<int> list_holds(admin::Session& session, const Options& options);
Task<int> approve(admin::Session& session, const Options& options);
Task<int> disown(admin::Session& session, const Options& options);
Task<int> rescue(admin::Session& session, const Options& options);
Task<int> manifests(admin::Session& session, const Options& options);

using PlainCommand = int (*)(const Options&);  // it needs no config

using FleetCommand = Task<int> (*)(admin::FleetSession&, const Options&);
Task<int> fleet_enroll(admin::FleetSession& session, const Options& options);
Task<int> fleet_status(admin::FleetSession& session, const Options& options);
Task<int> fleet_promote(admin::FleetSession& session, const Options& options);
Task<int> fleet_remove(admin::FleetSession& session, const Options& options);

}  // namespace hubtether::cli
