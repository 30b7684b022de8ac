// A worker's attributes are the labels and the values on its record. This is how the commands change them. Pure.
#pragma once

#include "hubtether/fleet/roster.h"

namespace hubtether::fleet {

struct Attribute {
  enum class Kind { label, value };
  Kind kind = Kind::label;
  std::string key;

  const char* kind_name() const { return kind == Kind::label ? "label" : "value"; }
  auto operator<=>(const Attribute&) const = default;
};

using Attributes = std::map<Attribute, std::string>;
using Edits = std::map<Attribute, std::optional<std::string>>;  // nothing removes it

// Each is K=V or K-, as for `kubectl label`. The error is one of usage.
Result<Edits> parse_edits(const std::vector<std::string>& labels, const std::vector<std::string>& values);

// Without the labels that say who made the record.
Attributes attributes_of(const Json& record);

// A record that is yet to be created, with `inherited` as the edits leave them.
Json with_attributes(Json record, const Attributes& inherited, const Edits& edits);

struct AttributeChange {
  Attribute attribute;
  std::optional<std::string> from, to;
  auto operator<=>(const AttributeChange&) const = default;
};

struct RecordUpdate {
  std::size_t hub = 0;
  std::vector<AttributeChange> changes;
  bool is_mirrored = false;  // a standby's copy, which KubeSlice's mirror updates as well
  bool is_done = false;      // it has all that was asked for

  Json merge_patch() const;
};

// The merge patch that gives one record the labels and values of another.
Json patch_between(const StoredRecord& from, const StoredRecord& to);

struct WorkerUpdate {
  std::string worker;
  std::vector<RecordUpdate> records;  // the worker's own hub is last, so that a standby is never behind
};

// `present` is by hub. A record that Hive has relocated away is left out.
WorkerUpdate plan_update(const std::string& worker, const Member& member, std::size_t own_hub,
                         const std::map<std::size_t, Attributes>& present, const Edits& edits);

}  // namespace hubtether::fleet
