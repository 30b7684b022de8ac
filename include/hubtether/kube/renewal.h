// Keeps one cluster's token fresh.
#pragma once

#include "hubtether/kube/client.h"

namespace hubtether::kube {

struct RenewalStore {
  std::function<bool(const Renewal&)> has;
  std::function<Task<Result<>>(Renewal, Stop)> put;
};

// Runs until stopped. What goes wrong is noted on the client's credentials, logged under `cluster`, and tried again.
Task<> keep_renewing(std::string cluster, Client& client, RenewalStore store, Stop stop);

}  // namespace hubtether::kube
