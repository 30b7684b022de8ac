#pragma once

#include "hubtether/config/config.h"

namespace hubtether::cli {

// The `run` command. It is passed in, so that no other command can depend on the daemon.
using RunDaemon = int (*)(config::Config config, const std::string& path);

// Returns the exit status: 0 fine, 1 a finding or a failure, 2 bad usage or a bad config.
int main(int argc, const char* const* argv, RunDaemon run_daemon);

}  // namespace hubtether::cli
