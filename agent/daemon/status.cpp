#include "hubtether/daemon/status.h"

namespace hubtether::daemon {

CredentialStatus status_of(const kube::Credentials& credentials, bool renewed) {
  return {credentials.credential_expiry(), renewed || credentials.has_plugin(), credentials.renewal_error};
}

std::optional<std::string> Status::unready_reason() const {
  if (!leader && holder) return std::nullopt;
  if (phase == election::Phase::Searching) return "Searching: " + reason;
  if (phase == election::Phase::Frozen || synced) return std::nullopt;
  for (const RuleStatus& rule : rules) {
    if (!rule.report.error.empty()) return "rule " + rule.name + ": " + rule.report.error;
  }
  return "the first pass is under way";
}

}  // namespace hubtether::daemon
