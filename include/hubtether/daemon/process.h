#pragma once

#include "hubtether/config/config.h"

namespace hubtether::daemon {

// Runs the agent until SIGTERM or SIGINT, and returns its exit status. `path` is empty if the config is not a file.
int run(config::Config config, const std::string& path);

}  // namespace hubtether::daemon
