// What the election reads from a hub's record.
#pragma once

#include <optional>
#include <string>

#include "hubtether/core/json.h"
#include "hubtether/core/time.h"

namespace hubtether::election {

struct Claim {
  std::string endpoint, identity;
  std::optional<WallTime> updated;  // missing or malformed compares as oldest

  bool beats(const Claim& other) const;
  std::string str() const;
  bool operator==(const Claim&) const = default;
};

std::optional<Claim> parse_claim(const Json& claim);
Json to_json(const Claim& claim);

// The date for a new claim: now, unless the newest known is no earlier.
WallTime date_after(std::optional<WallTime> newest, WallTime now);

struct Relocation {
  enum class Stage { outgoing, incoming, complete, malformed };
  std::string name;
  Stage stage = Stage::malformed;
  bool operator==(const Relocation&) const = default;
};

struct Record {
  std::optional<Claim> field_claim;       // status.activeController
  std::optional<Claim> annotation_claim;  // for kinds without that field
  std::optional<Relocation> relocation;
  std::string freeze;              // the annotation that freezes, with its value; empty if none does
  std::string relocation_failure;  // the reason of Hive's RelocationFailed condition, while that is true

  bool complete() const { return relocation && relocation->stage == Relocation::Stage::complete; }
  Record essence() const;  // only what can stop the writes: no date on its claims, and no `relocation_failure`
  bool operator==(const Record&) const = default;
};

Record read_record(const Json& object);

// The claim as stored: the field, or else the annotation's value. Null if there is none.
Json stored_claim(const Json& object);

}  // namespace hubtether::election
