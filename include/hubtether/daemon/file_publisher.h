// Keeps each `kubeconfigFile` pointing at the followed hub. Every instance has one; it dials nothing.
#pragma once

#include "hubtether/config/config.h"
#include "hubtether/kube/credentials.h"

namespace hubtether::daemon {

// Runs until stopped. `followed` gives the hub's name, or "" when nothing may be published.
Task<> publish_files(config::Config config, std::function<std::string()> followed, net::Signal& changed, Stop stop);

}  // namespace hubtether::daemon
