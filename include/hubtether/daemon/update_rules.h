// Which update to try, and whether the worker may keep it. Pure.
//
// An update takes from the worker no hub that works, unless it drops that hub. It may drop the followed one only for a
// hub with a newer claim: moving a worker is a promotion's job.
#pragma once

#include "hubtether/hub/signed_update.h"
#include "hubtether/rbac/grants.h"

namespace hubtether::daemon {

// What the election stands on under the config in force.
struct Footing {
  election::Settings settings;
  std::vector<election::Observation> observations;
  election::Memory memory;
  std::string pin;
};

// What the mailboxes have that is newer than the config in force.
struct UpdateOffer {
  std::size_t hub = 0;
  Serial serial = 0;
  Result<Update> update;
};

// The newest genuine one, or else one that is not. `mailboxes` is parallel to the config's hubs.
std::optional<UpdateOffer> best_offer(const std::vector<std::vector<hub::SignedUpdate>>& mailboxes,
                                      const config::Config& in_force, const Result<std::string>& secret_key);

// For a hub that was down when `update` was made, the token stays the one that the config in force has.
Update with_missing_tokens(Update update, const config::Config& in_force);

// The hub that the worker would follow. `tried` has what the update's hubs answered.
Result<std::size_t> hub_after_update(const Footing& now, const election::Settings& settings,
                                     const std::vector<election::Observation>& tried);

// What sync needs after the update, and did not need before.
std::vector<rbac::Grant> added_grants(const std::vector<rbac::Grant>& before, std::vector<rbac::Grant> after);

}  // namespace hubtether::daemon
