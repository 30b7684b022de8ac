#include "hubtether/daemon/status.h"

namespace hubtether::daemon {
namespace {

constexpr std::size_t max_relocation_names = 50;  // the names come from a hub, and each makes a series

}  // namespace

std::optional<std::string> Status::unready_reason() const {
  if (!leader && holder) return std::nullopt;
  if (phase == election::Phase::Searching) return "Searching: " + reason;
  if (phase == election::Phase::Frozen || synced) return std::nullopt;
  for (const RuleStatus& rule : rules) {
    if (!rule.report.error.empty()) return "rule " + rule.name + ": " + rule.report.error;
  }
  return "the first pass is under way";
}

void Counters::count_relocation(const std::optional<election::Relocation>& before,
                                const std::optional<election::Relocation>& after) {
  using Stage = election::Relocation::Stage;
  if (before == after) return;
  const bool room = relocations_completed.size() + relocations_aborted.size() < max_relocation_names;
  if (before && before->stage == Stage::outgoing && (!after || after->name != before->name)) {
    const std::pair<std::string, std::string> key{before->name, after ? "new_match" : "no_match"};
    ++relocations_aborted[room || relocations_aborted.contains(key) ? key : std::pair{"(other)", key.second}];
  }
  if (after && after->stage == Stage::complete) {
    ++relocations_completed[room || relocations_completed.contains(after->name) ? after->name : "(other)"];
  }
}

}  // namespace hubtether::daemon
