// Keeps each `kubeconfigFile` pointing at the followed hub. Every instance has one; it dials nothing.
#pragma once

#include "hubtether/daemon/status.h"
#include "hubtether/kube/credentials.h"

namespace hubtether::daemon {

struct FilePublication {
  std::vector<std::string> paths;
  Duration timeout;                                                // for a credential plugin
  std::map<std::string, std::shared_ptr<kube::Credentials>> hubs;  // by name
};

// Runs until stopped.
Task<> publish_files(FilePublication publication, std::function<Status()> status, Signal& status_changed, Stop stop);

}  // namespace hubtether::daemon
