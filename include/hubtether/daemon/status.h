// What the agent says about itself. /status, /readyz, /metrics and the note on the Lease are all views of this.
#pragma once

#include "hubtether/core/update.h"
#include "hubtether/election/election.h"
#include "hubtether/kube/credentials.h"
#include "hubtether/report/forecast.h"
#include "hubtether/report/report.h"
#include "hubtether/state/state.h"

namespace hubtether::daemon {

struct CredentialStatus {
  std::optional<WallTime> expires;
  bool renews = false;  // without an operator
  std::string renewal_error;
};

CredentialStatus status_of(const kube::Credentials& credentials, bool renewed);

struct HubStatus {
  std::string name;
  election::Judgement judgement;
  std::vector<std::string> warnings;
  std::optional<double> probe_seconds;
  std::optional<report::Forecast> forecast;
  CredentialStatus credential;
  std::optional<WallTime> ca_expires, credential_rejected;
  bool sources_readable = false;
  std::string sources_error;
  std::optional<std::string> report_error;  // nothing while reports are off
  std::string mailbox_error;
  std::vector<std::string> authorities;  // these two are only for the report
  Serial generation = 0;
};

// The applications and sets that are kept because a standby lacks them.
struct KeptStatus {
  std::size_t count = 0;
  std::string error;  // why some would not outlast a restart
};

struct RuleStatus {
  std::string name;
  report::RuleReport report;
  std::optional<WallTime> last_sync;
};

struct Status {
  election::Phase phase = election::Phase::Searching;
  std::optional<std::string> active;
  std::string reason;
  bool synced = false, split_brain = false;
  std::optional<state::Pin> pin;
  bool paused = false;
  std::optional<WallTime> paused_until, frozen_since;  // a pause by the config has no end
  std::string state_error;
  std::vector<HubStatus> hubs;
  std::vector<RuleStatus> rules;
  std::optional<RuleStatus> publish;
  std::size_t leftovers = 0;
  KeptStatus kept;
  std::optional<UpdateStatus> updates;  // nothing if it takes none
  std::vector<state::Switch> switches;
  std::optional<WallTime> newest_claim;  // these four are only for the report
  std::string elected, holds_id;
  std::vector<RequestAnswer> answers;

  // The rest is about this instance, even where the above is the Lease holder's.
  bool leader = false;
  std::optional<std::string> holder;
  std::string config_error;
  CredentialStatus worker_credential;

  // Why the agent is not ready; nothing if it is.
  std::optional<std::string> unready_reason() const;
};

// They last as long as the process, through reloads and changes of the Lease.
struct Counters {
  std::uint64_t switches = 0;
  double switch_seconds = 0;
  std::uint64_t renderings = 0;
  std::map<std::string, std::uint64_t> writes;                          // by verb
  std::map<std::pair<std::string, std::string>, std::uint64_t> probes;  // by hub and result
  std::map<std::string, std::uint64_t> relocations_completed;
  std::map<std::pair<std::string, std::string>, std::uint64_t> relocations_aborted;  // by name and reason
};

// The body of /status.
Json to_json(const Status& status);

// The Lease carries its holder's status to the other instances, which may be of another release.
std::string to_note(Status status);
std::optional<Status> from_note(std::string_view note);

std::string metrics_text(const Status& status, const Counters& counters);

}  // namespace hubtether::daemon
