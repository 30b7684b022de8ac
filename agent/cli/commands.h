// The commands other than `run`. Each returns its exit status.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/runtime/task.h"

namespace hubtether::cli {

inline constexpr int fine = 0, finding = 1, misuse = 2;

struct Options {
  std::string config_path, output, hub;
  std::string kubeconfig, context;  // an operator's own credential
  std::string pin_for = "1h", user;
  bool offline = false, all = false, for_hub = false;

  bool json() const { return output == "json"; }
};

using Command = Task<int> (*)(const config::Config&, const Options&);

Task<int> check(const config::Config& config, const Options& options);
Task<int> status(const config::Config& config, const Options& options);
Task<int> diff(const config::Config& config, const Options& options);
Task<int> promote(const config::Config& config, const Options& options);
Task<int> pin(const config::Config& config, const Options& options);
Task<int> unpin(const config::Config& config, const Options& options);
Task<int> approve_prune(const config::Config& config, const Options& options);
Task<int> manifests(const config::Config& config, const Options& options);

}  // namespace hubtether::cli
