// A worker's report, and the Lease that carries it on a hub. agent/state/README.md has the format. Pure.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "hubtether/core/app_status.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/request_outcome.h"
#include "hubtether/core/update.h"
#include "hubtether/election/election.h"

namespace hubtether::hub {

inline constexpr Duration report_interval = 1min;
inline constexpr Duration report_lifetime = 2min;  // after which the worker counts as silent
inline constexpr std::size_t max_reasons = 20, max_answers = 8;

// Phases and verdicts are text, as the reader may be of an earlier release.
struct WorkerReport {
  struct Forecast {
    std::size_t changes = 0, rollbacks = 0, prunes = 0;
    std::size_t lacks = 0;  // objects that it has no source for, and that the followed hub has not let go of
    std::vector<std::string> first_older, first_lacking;
    bool operator==(const Forecast&) const = default;
  };
  // One of a rule's problems, as /status has it. Without an object, it is an error of the whole rule.
  struct Reason {
    std::string rule, object, state, message;
    bool operator==(const Reason&) const = default;
  };
  struct Hub {
    election::Hub settings;  // as the worker's config has them
    std::string verdict;
    bool sources_readable = false;
    std::string detail;  // of a bad verdict, or else of the sources that cannot be read
    std::optional<Forecast> forecast;
    std::string report_error, mailbox_error;
    std::vector<std::string> authorities;  // the ids of the CAs that it trusts; none from an earlier release
    Serial generation = 0;                 // of its account there
    bool operator==(const Hub&) const = default;
  };

  std::string phase, active, reason, pin;
  bool stopped = false, split_brain = false;
  std::vector<Hub> hubs;
  std::size_t objects = 0, pending = 0, failed = 0, held = 0, unhealthy = 0;
  std::optional<WallTime> credential_expires;  // the soonest
  std::string renewal_error;
  // What the worker remembers, which outlasts an outage and a pin. So a promotion can outbid a dead hub.
  std::optional<WallTime> newest_claim;
  std::string elected;
  std::string version;
  // The first few, the most telling first. Nothing in a report of an earlier release, which lacks the rest too.
  std::optional<std::vector<Reason>> reasons;
  std::string config_error;  // why the agent runs on with an earlier config
  std::size_t leftovers = 0;
  // Those with a revision come first, and those that are gone last. Nothing from an agent that knows no revisions.
  std::optional<std::vector<AppStatus>> apps;
  // To the newest requests on hubs. Nothing from an agent that knows no mailbox.
  std::optional<std::vector<RequestAnswer>> answers;
  std::string holds_id;  // of the list in the mailbox; empty if nothing is held
  std::size_t kept_sources = 0;
  std::string kept_error;
  std::optional<UpdateStatus> updates;  // nothing from an agent that has no key

  const AppStatus* find_app(const std::string& rule, const std::string& name) const;
  const Hub* find_hub(const std::string& name) const;
  // Without the wording of errors, which can differ from one poll to the next and is not worth a write.
  WorkerReport essence() const;
  bool operator==(const WorkerReport&) const = default;
};

Json to_json(const WorkerReport& report);

inline std::string report_name(const std::string& worker) { return std::string(marks::report_prefix) + worker; }
// It leaves out as many of the last reasons and applications as it must, for the report to stay within the size that is
// read.
Json report_lease(const std::string& worker, const WorkerReport& report, WallTime now);

struct ReceivedReport {
  WorkerReport report;
  WallTime sent;    // by the worker's clock
  WallTime stored;  // by the hub's
};

// The Lease is the worker's to write, so every text is cut short. The error says what is wrong with it.
Result<ReceivedReport> read_report(const Json& lease);
bool has_report(const Json& lease);

}  // namespace hubtether::hub
