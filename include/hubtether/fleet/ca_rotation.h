// Which step of the rotation of a hub's CA is safe now: add, switch the server, drop. Pure.
#pragma once

#include "hubtether/fleet/roster.h"
#include "hubtether/net/tls.h"

namespace hubtether::fleet {

struct CaRotation {
  enum class Step { add, wait, switch_server, drop };

  std::string hub;
  net::CertificateInfo newest;       // of the hub's caFile: the one that is taken for the successor
  std::vector<std::string> lacking;  // workers that report a bundle without one of its CAs
  std::vector<std::string> unheard;  // and those that do not report their bundle
  std::optional<bool> has_switched;  // the hub's certificate is from `newest`; nothing if that cannot be told

  Step step() const;
  std::string advice() const;
};

std::string_view to_string(CaRotation::Step step);

// Nothing unless `bundle` has several CAs, or one that some worker lacks. It judges by the whole fleet, and by the
// last report of a worker that is off, which keeps its config.
std::optional<CaRotation> rotation_of(const config::Hub& hub, const std::vector<net::CertificateInfo>& bundle,
                                      const Roster& roster);

}  // namespace hubtether::fleet
