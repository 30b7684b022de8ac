// Which hub to follow. Pure: observations and memory in, a decision and the next memory out.
// The rule numbers are those of docs/concepts.md.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hubtether/election/record.h"

namespace hubtether::election {

struct Hub {
  std::string name, endpoint;
  std::string identity;  // optional
  bool operator==(const Hub&) const = default;
};

struct Settings {
  std::vector<Hub> hubs;
  bool follow_older_claims = false;
};

// The latest read of one hub's record.
struct Observation {
  enum class Answer {
    none_yet,
    record,
    gone,       // the hub says that there is no such record, or it is being deleted
    ambiguous,  // the selector matches several
    unreachable,
    bad_certificate,
    unauthorized,
  };
  Answer answer = Answer::none_yet;
  Record record;
  std::string detail;
  bool saw_complete = false;  // a watch, or a record being deleted, showed …/complete since the read before
  Sequence started = 0;
  Sequence finished = 0;
};

// What must survive a restart.
struct Memory {
  struct Followed {
    std::string hub;
    std::optional<Claim> claim;
    bool operator==(const Followed&) const = default;
  };
  struct Seen {
    std::string endpoint;        // recognises a hub that the config has renamed
    std::optional<Claim> claim;  // the last one; it stays when the claim vanishes
    bool has_field = false;      // so the annotation is ignored
    bool complete = false;
    bool operator==(const Seen&) const = default;
  };
  std::optional<Followed> followed;
  std::map<std::string, Seen> hubs;  // only those that have answered

  std::optional<WallTime> newest_claim() const;
  bool operator==(const Memory&) const = default;
};

enum class Phase { Following, Frozen, Searching };
enum class HubVerdict {
  Active,
  Standby,
  IdentityMismatch,
  Superseded,
  NoClaim,
  NoRecord,
  Relocated,
  Unreachable,
  CertVerificationFailed,
  Unauthorized,
};
inline constexpr int phase_count = 3;
inline constexpr int verdict_count = 10;
std::string_view to_string(Phase phase);
std::string_view to_string(HubVerdict verdict);
std::optional<HubVerdict> parse_verdict(std::string_view name);
// Whether a new claim on a hub with this verdict would move the worker there.
bool can_be_followed(HubVerdict verdict);

struct Judgement {
  HubVerdict verdict = HubVerdict::Unreachable;
  std::string detail;
};

struct Decision {
  Phase phase = Phase::Searching;
  std::optional<std::size_t> active;  // an index into the settings' hubs
  std::string reason;
  std::vector<Judgement> hubs;
  Memory memory;             // to be stored before the decision is acted on
  bool starting = false;     // not every hub has answered or timed out yet
  bool new_claim = false;    // the active hub names itself anew
  bool pinned = false;       // the pin is in force
  bool refuses_pin = false;  // the followed hub is reachable and frozen
  bool split_brain = false;  // several hubs name themselves
  // An older claim has just appeared. Whether it counts depends on this hub, which must be read again now.
  std::optional<std::size_t> recheck;
};

// The claim that a hub is Active, as the commands write it.
Claim claim_of(const Hub& hub, std::optional<WallTime> date);

// The hub that a claim names, if it is configured (rule 1).
std::optional<std::size_t> named_by(const Settings& settings, const Claim& claim);

// The configured hub that was called `name` when `memory` was stored. A hub is known by its endpoint, and by its name
// only if its endpoint has changed.
std::optional<std::size_t> recognise(const Settings& settings, const Memory& memory, const std::string& name);

// Keeps what is known of each hub through a change of its name, and forgets hubs that have left the config.
Memory with_present_names(const Settings& settings, const Memory& stored);

// The observation to keep when `next` follows `previous`. While the record stays the same, so does `finished`.
Observation succeed(const Observation& previous, Observation next);

// `observations` is parallel to the settings' hubs. `pin` is the name of a hub, or empty.
Decision decide(const Settings& settings, const std::vector<Observation>& observations, const Memory& memory,
                const std::string& pin = "");

}  // namespace hubtether::election
