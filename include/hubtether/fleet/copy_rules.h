// What one source needs on one standby. Pure.
//
// A standby's copy is overwritten or deleted only if the Active is known to have had that very content. Anything else
// may be the only copy of a change that the Active has missed.
#pragma once

#include "hubtether/fleet/source_table.h"

namespace hubtether::fleet {

// Where one worker's sources are copied from.
struct Direction {
  std::size_t from = 0;
  std::string obstacle;  // why nothing may be copied for now
  bool has_holds = false;
  bool operator==(const Direction&) const = default;
};
using Directions = std::map<std::string, Direction>;  // by worker

// Nothing if no hub has its record.
std::optional<Direction> direction_of(const std::string& worker, const Member& member, const SourceTable& table,
                                      const election::Settings& settings);

enum class CopyAction { none, mark, create, change, remove };  // with the first two it is in step
enum class CopyObstacle { none, waiting, split, unknown, cascading, mass };

struct CopyStep {
  SourceRef source;
  std::size_t from = 0, to = 0;
  CopyAction action = CopyAction::none;
  CopyObstacle obstacle = CopyObstacle::none;
  std::string why;                   // of the obstacle
  std::vector<std::string> workers;  // whose claims fence it
  bool is_record = false;            // so only its labels and values are copied
  bool is_sure = false;              // both copies are current
  Digest content;                    // on the Active
  std::string from_version, to_version;
  std::string from_record;  // for the mark

  bool is_in_step() const { return action <= CopyAction::mark; }
};

struct CopyContext {
  const FleetFile& file;
  const Roster& roster;
  const SourceTable& table;
  const Readership& readership;
  const Directions& directions;
};

// Nothing if no rule reads it, or that hub is the Active. The brake is not applied.
std::optional<CopyStep> step_for(const CopyContext& context, const SourceRef& source, const SourceTable::Row& row,
                                 std::size_t to);

}  // namespace hubtether::fleet
