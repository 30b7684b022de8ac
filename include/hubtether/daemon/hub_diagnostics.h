// Diagnostics for one hub: read times, warnings, relocations. No decision depends on them.
#pragma once

#include "hubtether/core/digest.h"
#include "hubtether/daemon/relocation_counter.h"
#include "hubtether/daemon/status.h"
#include "hubtether/hub/record.h"

namespace hubtether::daemon {

class HubDiagnostics {
 public:
  HubDiagnostics(std::string name, Counters& counters);

  // `authorities` has the CA bundle of each hub of the settings.
  void note_read(const hub::Reading& reading, Duration took, const election::Settings& settings,
                 const std::vector<std::string>& authorities);
  RelocationCounter& relocations() { return relocations_; }

  HubStatus status(const kube::Credentials& credentials) const;

 private:
  std::string name_;
  Counters& counters_;
  std::optional<double> probe_seconds_;

  std::vector<std::string> warnings_;
  Digest warned_about_;  // the claim and the CA bundles, when `warnings_` were worked out

  RelocationCounter relocations_;
};

}  // namespace hubtether::daemon
