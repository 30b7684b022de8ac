// One worker's update, on the hubs: the rights and tokens that it needs, the update itself, and what goes afterwards.
#pragma once

#include "account.h"
#include "hubtether/admin/fleet_update.h"
#include "inbox.h"

namespace hubtether::admin {

// What the hubs have of one worker.
struct Holdings {
  std::map<std::size_t, std::vector<Json>> objects;  // by hub: accounts and roles, in the order in which they are to go
  Serial posted = 0;                                 // the highest among the updates in its mailboxes
};

class WorkerUpdate {
 public:
  // What all of one command's share.
  struct Order {
    const fleet::FleetKeys& keys;
    const UpdateOptions& options;
    std::vector<rules::HubAccess> trust;
    std::vector<std::size_t> hubs;  // those that are up
    WallTime now;
    Complaints errors;
  };

  WorkerUpdate(FleetSession& session, Order& order, config::Config config, Holdings holdings, Delivery& delivery);

  Task<> send();
  bool has_answered() const;
  Task<> conclude();

 private:
  Task<Result<>> prepare(std::size_t hub, const config::Config& needs);
  Task<> add_records();
  Task<Result<>> post();
  Task<Result<>> retire(std::size_t hub);
  Task<> finish_rotation(const std::vector<std::size_t>& retired);
  fleet::AccountSpec spec_for(std::size_t hub) const;
  Json account_on(std::size_t hub) const;
  const UpdateStatus* reported() const;
  void complain(std::size_t hub, const Error& why);
  void give_up(Delivery::State state, const std::string& why);

  FleetSession& session_;
  Order& order_;
  const config::Config config_;
  const std::string label_;
  Holdings holdings_;
  Delivery& delivery_;
  const Serial generation_;  // as it has reported it
  fleet::AccountsByHub accounts_;
  std::vector<rules::HubAccess> logins_;
  std::map<std::size_t, fleet::RightsChange> prepared_;  // by hub: those for which the update has a token
  std::string receipt_;
};

}  // namespace hubtether::admin
