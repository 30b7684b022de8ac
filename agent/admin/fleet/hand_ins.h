// Asks workers for the sources that a hub has missed, and fetches each one's parts from its outbox.
#pragma once

#include "inbox.h"

namespace hubtether::admin {

using TakeHandIn = std::function<Task<>(std::string worker, std::string lines)>;

// Every outbox is removed again, and every request.
Task<> collect_hand_ins(FleetSession& session, std::size_t target, std::vector<std::string> workers, Duration timeout,
                        TakeHandIn take, Complaints& errors);

}  // namespace hubtether::admin
