// Stands for daemon::Term and sync::Engine: all that an agent does while it holds the Lease.
// An interface, so that one file alone pays for compiling the production headers.
#pragma once

#include "hubtether/kube/lease_clock.h"
#include "judge.h"
#include "network.h"

namespace hubtether::sim {

class Term {
 public:
  // `ended` is called once nothing more will be written. It must not destroy the term on the spot.
  static std::unique_ptr<Term> begin(World& world, Judge& judge, Host& host, const kube::LeaseClock& lease,
                                     std::function<void()> ended);
  virtual ~Term() = default;

  virtual void lease_moved() = 0;
  virtual void reset_worker_connections() = 0;
  virtual void end() = 0;

  // What an operator sees and does.
  virtual std::optional<HubId> following() const = 0;
  virtual bool awaits_approval() const = 0;
  virtual void approve_prunes() = 0;
};

}  // namespace hubtether::sim
