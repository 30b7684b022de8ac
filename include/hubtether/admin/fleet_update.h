// `fleet update`, and what `fleet status` says about updates.
#pragma once

#include "hubtether/admin/fleet_session.h"
#include "hubtether/fleet/ca_rotation.h"
#include "hubtether/fleet/updates.h"

namespace hubtether::admin {

inline constexpr Duration default_token_lifetime = 24h * 90;

// The key in that file, and the one in PATH.old, if that exists. No error quotes either.
Result<fleet::FleetKeys> load_keys(const std::string& path);

struct UpdateOptions {
  WorkerChoice choice;
  bool rotate = false;
  std::optional<Duration> token_lifetime;  // instead of the one that each worker was enrolled with
  Duration timeout;
};

struct Delivery {
  enum class State { planned, left_out, sent, refused, taken };

  std::string worker;
  std::vector<std::string> changes;
  State state = State::planned;
  Serial serial = 0;
  std::string problem;
};

struct Deliveries {
  std::vector<Delivery> workers;
  bool is_misconfigured = false;  // workers would not trust a hub, so nothing was written
};

// `agree` is shown the plan, unless that is to send nothing. Old rights and accounts go only once their worker has
// reported the update, so it can be stopped at any point, and run again.
Task<Deliveries> update_fleet(FleetSession& session, const fleet::FleetKeys& keys, UpdateOptions options,
                              std::function<bool(const std::vector<Delivery>&)> agree);

struct UpdateProgress {
  fleet::Target target;
  std::vector<fleet::CaRotation> rotations;  // of hubs with a caFile
  std::set<std::string> rotating;            // the enrollments whose older tokens may still work
};

// Once the reports have been read. What it cannot find out it leaves out.
Task<UpdateProgress> read_update_progress(FleetSession& session);

}  // namespace hubtether::admin
