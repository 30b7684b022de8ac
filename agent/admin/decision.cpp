// Which holds a decision names, and what it came to. A request names holds by their ids, so it decides on just what the
// operator saw.
#include <algorithm>

#include "hubtether/admin/holds.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::admin {
namespace {

constexpr Duration longest_stall = 15s;    // longer than a proof may take
constexpr Duration longest_obstacle = 3s;  // an error may pass at the next attempt

// Why an approval that names no object leaves this one held; empty if it does not. A Namespace, a CRD or a volume takes
// data along that no source can bring back. What is in use may belong to any rollout that is under way.
std::string why_passed_over(const HoldRow& row, const HoldSelection& selection) {
  if (row.terms.reason == holds::in_use_reason) return row.terms.why + "; name it to delete it now";
  if (selection.cascading || row.is_decided()) return "";
  if (!rules::is_cascading(row.key()) && row.terms.reason != "cascading") return "";
  return "it is a Namespace, a CRD or a volume, or goes with one; name it, or give --cascading";
}

void pass_over(std::vector<HoldRow>& chosen, const HoldSelection& selection, Tally& tally) {
  std::erase_if(chosen, [&](const HoldRow& row) {
    const std::string why = why_passed_over(row, selection);
    if (!why.empty()) tally.add_undone(row, "stays held: " + why);
    return !why.empty();
  });
}

// Deleting a Namespace deletes what is held inside it, so that is approved and shown with it.
void add_contents(std::vector<HoldRow>& chosen, const std::vector<HoldRow>& all, std::vector<std::string>& notes) {
  std::set<std::string> namespaces;
  std::set<holds::ObjectId> ids;
  for (const HoldRow& row : chosen) {
    ids.insert(row.object.id);
    if (row.terms.action != "prune" || !rules::is_cascading(row.key())) continue;
    notes.push_back("deleting " + row.object.name +
                    " deletes all that it has, also what is disowned or was never the agent's");
    if (row.key().kind == "Namespace") namespaces.insert(row.key().name);
  }
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const HoldRow& row) {
    return row.terms.action == "prune" && namespaces.contains(row.key().ns) && !ids.contains(row.object.id);
  });
}

}  // namespace

Result<Decision> plan_decision(const std::vector<HoldRow>& rows, const std::string& type,
                               const HoldSelection& selection) {
  auto chosen = choose_holds(rows, selection);
  if (!chosen) return fail(chosen.error());
  Decision decision;
  if (type == "approve" && selection.objects.empty()) pass_over(*chosen, selection, decision.tally);
  if (type == "approve") add_contents(*chosen, rows, decision.notes);
  for (HoldRow& row : *chosen) {
    const std::string obstacle = type == "disown"                 ? row.terms.cannot_disown
                                 : row.terms.reason == "disowned" ? "it is being disowned"
                                                                  : "";
    if (!obstacle.empty()) {
      decision.tally.add_undone(std::move(row), "stays as it is: " + obstacle);
      continue;
    }
    row.terms.why.clear();
    decision.asked.push_back(std::move(row));
  }
  return decision;
}

std::vector<HoldRow> still_listed(const std::vector<HoldRow>& asked, std::vector<HoldRow> now) {
  const std::set<holds::ObjectId> ids = ids_of(asked);
  std::erase_if(now, [&](const HoldRow& row) { return !ids.contains(row.object.id); });
  return now;
}

Duration patience_for(const std::vector<HoldRow>& left) {
  const auto is_under_way = [](const HoldRow& row) { return row.terms.why == holds::being_carried_out; };
  return std::ranges::any_of(left, is_under_way) ? longest_stall : longest_obstacle;
}

std::vector<HoldRow> note_left(std::vector<HoldRow> asked, const std::vector<HoldRow>& left, Tally& tally) {
  for (const HoldRow& row : left) {
    if (row.is_decided() && row.terms.why.starts_with(holds::goes_after)) {
      tally.queued.push_back(row);
      continue;
    }
    const std::string state =
        row.is_decided() ? "is " + row.terms.reason + ", but that is not carried out yet: " : "stays held: ";
    tally.add_undone(row, state + row.terms.why);
  }
  const std::set<holds::ObjectId> ids = ids_of(left);
  std::erase_if(asked, [&](const HoldRow& row) { return ids.contains(row.object.id); });
  return asked;
}

}  // namespace hubtether::admin
