// The commands other than `run`. Each returns its exit status.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/admin/holds.h"
#include "hubtether/core/file.h"

namespace hubtether::cli {

inline constexpr int fine = 0, finding = 1, misuse = 2;

struct Options {
  std::string config_path, output, hub;
  std::string kubeconfig, context;  // an operator's own credential
  bool own_login = false;           // by those two, or by $KUBECONFIG
  std::string agent_ns;             // instead of the config's worker.namespace
  std::string duration = "1h", user;
  admin::HoldSelection holds;
  bool offline = false, all = false, for_hub = false, dry_run = false, secrets = false, namespaces = false;
  std::string shell;

  // Of the fleet commands.
  std::string worker, out, key, timeout = "1m";
  std::vector<std::string> contexts, workers, to_enroll, labels, values;
  std::optional<std::string> selector, token_lifetime;
  bool yes = false, force = false, replace = false, hubs_only = false, rights_only = false, rotate = false;

  // Of those for the worst day.
  std::string expires = "24h", listen;
  std::vector<std::string> trusted;
  bool watch = false;
  bool needs_every_context = true;

  // Of those for applications.
  std::string app, rule, soak = "30s", stage_timeout = "10m";
  std::vector<std::string> files, stages;
  std::optional<std::string> to;
  bool atomic = false, cascading = false;

  std::string fleet_file() const { return config_path.empty() ? fleet::default_path : config_path; }
  std::string key_file() const { return key.empty() ? beside(fleet_file(), "fleet.key") : key; }
  bool json() const { return output == "json"; }
};

// With -o json, prints `result` with the session's messages. Returns the exit status.
int conclude(const admin::Session& session, const Options& options, Json result);

using Command = Task<int>(admin::Session&, const Options&);
Command check, status, diff, promote, pin, unpin, pause, resume, list_holds, approve, disown, rescue, manifests;

using FleetCommand = Task<int>(admin::FleetSession&, const Options&);
FleetCommand fleet_enroll, fleet_set, fleet_status, fleet_promote, fleet_remove, fleet_update;
FleetCommand fleet_apply, fleet_apps, fleet_rollback, fleet_delete;
FleetCommand fleet_holds, fleet_approve, fleet_disown, fleet_pause, fleet_resume, fleet_rescue, fleet_sync;

// From --workers and --selector. The error is one of usage.
Result<admin::WorkerChoice> choice_of(const Options& options);
Result<std::optional<Duration>> token_lifetime_of(const Options& options);

// After a plan has been shown: nothing to go ahead, or else the exit status. It heeds --dry-run and --yes.
std::optional<int> unless_agreed(admin::Session& session, const Options& options, const std::string& question);

using PlainCommand = int(const Options&);  // it needs no config
PlainCommand check_fleet_file;             // `check --offline`, given one

}  // namespace hubtether::cli
