// The commands other than `run`. Each returns its exit status.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/runtime/task.h"

namespace hubtether::cli {

inline constexpr int fine = 0, finding = 1, misuse = 2;

struct Options {
  std::string config_path, output, hub;
  std::string kubeconfig, context;  // an operator's own credential
  bool own_login = false;           // by those two, or by $KUBECONFIG
  std::string agent_ns;             // instead of the config's worker.namespace
  std::string duration = "1h", user;
  std::vector<std::string> objects;  // with the next two, the holds to decide on
  std::string ns, rule;
  bool offline = false, all = false, for_hub = false, dry_run = false, secrets = false;
  std::string shell;

  // Of the fleet commands.
  std::string worker, out, token_lifetime = "2160h", timeout = "1m";
  std::vector<std::string> contexts, workers;
  bool yes = false, force = false;

  bool json() const { return output == "json"; }
};

// By --kubeconfig or $KUBECONFIG, and --context.
Result<kube::Access> own_access(const Options& options);

using Command = Task<int> (*)(const config::Config&, const Options&);

Task<int> check(const config::Config& config, const Options& options);
int check_fleet_file(const Options& options);  // `check --offline`, given one
Task<int> status(const config::Config& config, const Options& options);
Task<int> diff(const config::Config& config, const Options& options);
Task<int> promote(const config::Config& config, const Options& options);
Task<int> pin(const config::Config& config, const Options& options);
Task<int> unpin(const config::Config& config, const Options& options);
Task<int> pause(const config::Config& config, const Options& options);
Task<int> resume(const config::Config& config, const Options& options);
Task<int> holds(const config::Config& config, const Options& options);
Task<int> approve(const config::Config& config, const Options& options);
Task<int> disown(const config::Config& config, const Options& options);
Task<int> rescue(const config::Config& config, const Options& options);
Task<int> approve_prune(const config::Config& config, const Options& options);
Task<int> manifests(const config::Config& config, const Options& options);

// They need no config.
using PlainCommand = int (*)(const Options&);
int version(const Options& options);
int completion(const Options& options);

class FleetSession;
using FleetCommand = Task<int> (*)(FleetSession&);
int run_fleet_command(FleetCommand command, const Options& options);

Task<int> fleet_enroll(FleetSession& session);
Task<int> fleet_status(FleetSession& session);
Task<int> fleet_promote(FleetSession& session);
Task<int> fleet_remove(FleetSession& session);

}  // namespace hubtether::cli
