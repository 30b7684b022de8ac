// Keeps one cluster's token fresh.
#pragma once

#include "hubtether/kube/client.h"

namespace hubtether::kube {

struct RenewalStore {
  std::function<bool(const Renewal&)> has;
  std::function<Task<Result<>>(Renewal, Stop)> put;
};

// Runs until stopped. It uses connections of its own, so it delays no other request. What goes wrong is noted on
// `credentials`, logged under `cluster`, and tried again.
Task<> keep_renewing(std::string cluster, std::shared_ptr<Credentials> credentials, net::Peer peer, net::Dialer dial,
                     RenewalStore store, Stop stop);

}  // namespace hubtether::kube
