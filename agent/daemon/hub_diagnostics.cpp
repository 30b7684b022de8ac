#include "hubtether/daemon/hub_diagnostics.h"

#include "hubtether/core/log.h"

namespace hubtether::daemon {

HubDiagnostics::HubDiagnostics(std::string name, Counters& counters)
    : name_(std::move(name)), counters_(counters), relocations_(counters) {
  // A series that first appears at 1 hides that event from rate().
  for (const char* result : {"success", "failure"}) counters_.probes.try_emplace({name_, result});
}

void HubDiagnostics::note_read(const hub::Reading& reading, Duration took, const election::Settings& settings,
                               const std::vector<std::string>& authorities) {
  relocations_.note_time(runtime::now());
  probe_seconds_ = to_seconds(took);
  ++counters_.probes[{name_, reading.error ? "failure" : "success"}];
  if (reading.error) return;

  const Digest inputs = Digest::of(dump(election::stored_claim(reading.object)) + join(authorities, ""));
  if (inputs == warned_about_) return;
  warned_about_ = inputs;
  auto warnings = hub::claim_warnings(settings, reading.object, [&](std::size_t hub) { return authorities[hub]; });
  if (warnings == warnings_) return;
  warnings_ = std::move(warnings);
  for (const std::string& warning : warnings_) log::warn(name_ + ": " + warning);
}

HubStatus HubDiagnostics::status(const kube::Credentials& credentials) const {
  return {.name = name_,
          .warnings = warnings_,
          .probe_seconds = probe_seconds_,
          .ca_expires = credentials.ca_expiry(),
          .credential_rejected = credentials.rejected_at(),
          .authorities = credentials.authorities()};
}

}  // namespace hubtether::daemon
