// The agent's transport in the simulator. It pools connections as the real one does, and tells the judge of everything
// at the moment when the agent sends or reads it.
#pragma once

#include "host/network.h"
#include "host/process.h"
#include "hubtether/net/transport.h"
#include "judge/shadow.h"

namespace hubtether::sim {

// All of them must outlive the transports.
struct Wiring {
  World& world;
  Network& network;
  const Links& links;
  Process& process;
  Shadow& shadow;
  Writer writer;
};

net::Dialer dialer(const Wiring& wiring);

}  // namespace hubtether::sim
