#include "hubtether/daemon/update_rules.h"

#include <fmt/core.h>

#include <algorithm>

namespace hubtether::daemon {
namespace {

bool has_answered(const election::Observation& seen) {
  return seen.answer == election::Observation::Answer::record || seen.answer == election::Observation::Answer::gone;
}

bool may_leave(const election::Memory& before, const election::Memory& after) {
  const auto& [hub, claim] = *before.followed;
  const auto& next = after.followed->claim;
  const bool was_relocated = before.hubs.contains(hub) && before.hubs.at(hub).complete;
  return was_relocated || (next && (!claim || next->beats(*claim)));
}

}  // namespace

std::optional<UpdateOffer> best_offer(const std::vector<std::vector<hub::SignedUpdate>>& mailboxes,
                                      const config::Config& in_force, const Result<std::string>& secret_key) {
  const std::string worker = update_address(in_force.record.ns, in_force.record.name);
  const auto rank = [](const UpdateOffer& offer) { return std::pair(offer.update.has_value(), offer.serial); };
  std::optional<UpdateOffer> best;
  for (std::size_t hub = 0; hub < mailboxes.size(); ++hub) {
    for (const hub::SignedUpdate& copy : mailboxes[hub]) {
      // A hub that was down has an older one, and that is no fault.
      if (copy.serial != 0 && copy.serial <= in_force.updates->serial) continue;
      const auto open = [&](const std::string& key) { return copy.open(worker, in_force.updates->public_key, key); };
      UpdateOffer offer{hub, copy.serial, secret_key.and_then(open)};
      if (!best || rank(offer) > rank(*best)) best = std::move(offer);
    }
  }
  return best;
}

Update with_missing_tokens(Update update, const config::Config& in_force) {
  for (const config::Hub& hub : in_force.hubs) {
    const auto login = update.logins.find(hub.access.route.endpoint.str());
    if (login != update.logins.end() && login->second.token.empty())
      login->second.token = hub.access.login.token.content;
  }
  return update;
}

Result<std::size_t> hub_after_update(const Footing& now, const election::Settings& settings,
                                     const std::vector<election::Observation>& tried) {
  std::string pin;
  if (!now.pin.empty()) {
    const auto pinned = election::recognise(settings, now.memory, now.pin);
    if (!pinned) return fail("it drops " + now.pin + ", to which this worker is pinned");
    pin = settings.hubs[*pinned].name;
  }
  const election::Decision decision = election::decide(settings, tried, now.memory, pin);
  for (std::size_t had = 0; had < now.settings.hubs.size(); ++had) {
    const std::string& name = now.settings.hubs[had].name;
    const auto hub = election::recognise(settings, now.memory, name);
    if (hub && has_answered(now.observations[had]) && !has_answered(tried[*hub]))
      return fail(fmt::format("it would cut this worker off from {}: {}", name, decision.hubs[*hub].detail));
  }
  const auto& followed = now.memory.followed;
  const bool drops_followed = followed && !election::recognise(settings, now.memory, followed->hub);
  if (drops_followed && !(decision.active && decision.memory.followed && may_leave(now.memory, decision.memory)))
    return fail("it drops " + followed->hub + ", which this worker follows; promote another hub first");
  if (!decision.active) return fail("with it this worker would follow no hub: " + decision.reason);
  return *decision.active;
}

std::vector<rbac::Grant> added_grants(const std::vector<rbac::Grant>& before, std::vector<rbac::Grant> after) {
  for (rbac::Grant& grant : after) {
    for (const rbac::Grant& had : before) {
      if (had.str() != grant.str()) continue;
      std::erase_if(grant.verbs, [&](const std::string& verb) { return std::ranges::count(had.verbs, verb) > 0; });
    }
  }
  std::erase_if(after, [](const rbac::Grant& grant) { return grant.verbs.empty() || grant.only_for != nullptr; });
  return after;
}

}  // namespace hubtether::daemon
