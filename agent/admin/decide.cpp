// `approve` and `disown`. A request names holds by their ids, so it decides on just what the operator saw.

#include <algorithm>

#include "hubtether/admin/agent.h"
#include "hubtether/admin/holds.h"
#include "hubtether/rules/kinds.h"

namespace hubtether::admin {
namespace {

constexpr Duration look_spacing = 200ms;
constexpr Duration longest_stall = 15s;    // longer than a proof may take
constexpr Duration longest_obstacle = 3s;  // an error may pass at the next attempt

void add_undone(Tally& tally, HoldRow row, std::string why) {
  row.terms.why = std::move(why);
  tally.undone.push_back(std::move(row));
}

// A hold also ends when it loses its reason, so the object itself is asked. One that cannot be read is taken on trust.
Task<> confirm(kube::Client& worker, HoldRow row, Tally& tally) {
  const rules::Key key = row.key();
  Result<Json> object = fail("not read");
  if (row.terms.action != "change") {
    const auto resource = co_await worker.discover(row.terms.api_version, key.kind, {});
    if (resource) object = co_await worker.get(resource->path(key.ns, key.name), {});
  }
  if (row.terms.action == "create" && !object && object.error().fault == Fault::not_found) {
    co_return add_undone(tally, std::move(row), "is not created: its source has gone");
  }
  if (row.terms.action == "prune" && object && !is_terminating(*object)) {
    co_return add_undone(tally, std::move(row), "is kept: a source wants it again, or it is no longer the agent's");
  }
  row.terms.why = row.terms.action == "prune" && object ? "it stays until its finalizers are removed" : "";
  tally.done.push_back(std::move(row));
}

// Follows the holds for as long as they keep going. Returns those that have ended.
Task<Result<std::vector<HoldRow>>> await_holds(Session& session, std::string hub, std::vector<HoldRow> asked,
                                               Tally& tally) {
  std::set<holds::ObjectId> ids;
  for (const HoldRow& row : asked) ids.insert(row.object.id);
  std::vector<HoldRow> left = asked;
  for (MonoTime moved_at = runtime::now();; co_await runtime::sleep(look_spacing, {})) {
    auto table = co_await read_holds(session);
    if (!table) co_return fail("the agent has taken the request, but its holds cannot be read", table.error());
    if (table->hub != hub)
      co_return fail("the agent has switched to " + table->hub +
                     ", which cancels what it had not carried out; see `hubtether holds`");
    std::erase_if(table->rows, [&](const HoldRow& row) { return !ids.contains(row.object.id); });
    if (table->rows.size() < left.size()) moved_at = runtime::now();
    left = std::move(table->rows);
    const bool under_way =
        std::ranges::any_of(left, [](const HoldRow& row) { return row.terms.why == holds::being_carried_out; });
    if (left.empty() || runtime::now() - moved_at > (under_way ? longest_stall : longest_obstacle)) break;
  }
  for (const HoldRow& row : left) {
    ids.erase(row.object.id);
    if (row.is_decided() && row.terms.why.starts_with(holds::goes_after)) {
      tally.queued.push_back(row);
      continue;
    }
    const std::string state =
        row.is_decided() ? "is " + row.terms.reason + ", but that is not carried out yet: " : "stays held: ";
    add_undone(tally, row, state + row.terms.why);
  }
  std::erase_if(asked, [&](const HoldRow& row) { return !ids.contains(row.object.id); });
  co_return asked;
}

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
    if (!why.empty()) add_undone(tally, row, "stays held: " + why);
    return !why.empty();
  });
}

// Deleting a Namespace deletes what is held inside it, so that is approved and shown with it.
void add_contents(Session& session, std::vector<HoldRow>& chosen, const std::vector<HoldRow>& all) {
  std::set<std::string> namespaces;
  std::set<holds::ObjectId> ids;
  for (const HoldRow& row : chosen) {
    ids.insert(row.object.id);
    if (row.terms.action != "prune" || !rules::is_cascading(row.key())) continue;
    session.tell(Notice::note, "deleting " + row.object.name +
                                   " deletes all that it has, also what is disowned or was never the agent's");
    if (row.key().kind == "Namespace") namespaces.insert(row.key().name);
  }
  std::ranges::copy_if(all, std::back_inserter(chosen), [&](const HoldRow& row) {
    return row.terms.action == "prune" && namespaces.contains(row.key().ns) && !ids.contains(row.object.id);
  });
}

}  // namespace

Task<Result<Tally>> decide(Session& session, std::string type, HoldSelection selection, bool dry_run) {
  const auto table = co_await read_holds(session);
  if (!table) co_return fail(table.error());
  if (selection.objects.empty()) warn_of_gaps(session, *table);
  auto chosen = choose_holds(table->rows, selection);
  if (!chosen) co_return fail(chosen.error());
  Tally tally;
  if (type == "approve" && selection.objects.empty()) pass_over(*chosen, selection, tally);
  if (type == "approve") add_contents(session, *chosen, table->rows);

  std::vector<HoldRow> asked;
  std::set<holds::ObjectId> ids;
  for (HoldRow& row : *chosen) {
    const std::string obstacle = type == "disown"                 ? row.terms.cannot_disown
                                 : row.terms.reason == "disowned" ? "it is being disowned"
                                                                  : "";
    if (!obstacle.empty()) {
      add_undone(tally, std::move(row), "stays as it is: " + obstacle);
      continue;
    }
    ids.insert(row.object.id);
    row.terms.why.clear();
    asked.push_back(std::move(row));
  }
  if (dry_run || asked.empty()) {
    tally.done = std::move(asked);
    co_return tally;
  }
  const Json data = {{"holds", state::join_ids(ids)}};
  const auto answer = co_await submit(session, type, data);
  if (!answer) co_return fail(answer.error());
  if (!answer->executed) co_return fail(answer->message);
  tally.request = text_at(answer->status, "request");
  const auto ended = co_await await_holds(session, table->hub, std::move(asked), tally);
  if (!ended) co_return fail(ended.error());
  for (const HoldRow& row : *ended) {
    if (type == "approve") co_await confirm(session.worker->client(), row, tally);
    if (type == "disown") tally.done.push_back(row);
  }
  co_return tally;
}

}  // namespace hubtether::admin
