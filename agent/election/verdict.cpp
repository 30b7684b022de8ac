// The names of phases and verdicts, and what a verdict means for a promotion.
#include <array>

#include "hubtether/election/election.h"

namespace hubtether::election {

std::string_view to_string(Phase phase) {
  constexpr std::array<std::string_view, phase_count> names{"Following", "Frozen", "Searching"};
  return names.at(static_cast<std::size_t>(phase));
}

std::string_view to_string(HubVerdict verdict) {
  constexpr std::array<std::string_view, verdict_count> names{
      "Active",    "Standby",     "IdentityMismatch",       "Superseded",  "NoClaim", "NoRecord",
      "Relocated", "Unreachable", "CertVerificationFailed", "Unauthorized"};
  return names.at(static_cast<std::size_t>(verdict));
}

std::optional<HubVerdict> parse_verdict(std::string_view name) {
  for (int value = 0; value < verdict_count; ++value) {
    if (to_string(static_cast<HubVerdict>(value)) == name) return static_cast<HubVerdict>(value);
  }
  return std::nullopt;
}

bool can_be_followed(HubVerdict verdict) {
  return verdict == HubVerdict::Active || verdict == HubVerdict::Standby || verdict == HubVerdict::Superseded ||
         verdict == HubVerdict::NoClaim;
}

}  // namespace hubtether::election
