// `approve` and `disown` on a worker.
#include "hubtether/admin/agent.h"
#include "hubtether/admin/holds.h"

namespace hubtether::admin {
namespace {

constexpr Duration look_spacing = 200ms;

// A hold also ends when it loses its reason, so the object itself is asked. One that cannot be read is taken on trust.
Task<> confirm(kube::Client& worker, HoldRow row, Tally& tally) {
  const rules::Key key = row.key();
  Result<Json> object = fail("not read");
  if (row.terms.action != "change") {
    const auto resource = co_await worker.discover(row.terms.api_version, key.kind, {});
    if (resource) object = co_await worker.get(resource->path(key.ns, key.name), {});
  }
  if (row.terms.action == "create" && !object && object.error().fault == Fault::not_found) {
    co_return tally.add_undone(std::move(row), "is not created: its source has gone");
  }
  if (row.terms.action == "prune" && object && !is_terminating(*object)) {
    co_return tally.add_undone(std::move(row), "is kept: a source wants it again, or it is no longer the agent's");
  }
  row.terms.why = row.terms.action == "prune" && object ? "it stays until its finalizers are removed" : "";
  tally.done.push_back(std::move(row));
}

// Follows the holds for as long as they keep going. Returns those that have ended.
Task<Result<std::vector<HoldRow>>> await_holds(Session& session, std::string hub, std::vector<HoldRow> asked,
                                               Tally& tally) {
  std::vector<HoldRow> left = asked;
  for (MonoTime moved_at = runtime::now();; co_await runtime::sleep(look_spacing, {})) {
    auto table = co_await read_holds(session);
    if (!table) co_return fail("the agent has taken the request, but its holds cannot be read", table.error());
    if (table->hub != hub)
      co_return fail("the agent has switched to " + table->hub +
                     ", which cancels what it had not carried out; see `hubtether holds`");
    const std::size_t before = left.size();
    left = still_listed(asked, std::move(table->rows));
    if (left.size() < before) moved_at = runtime::now();
    if (left.empty() || runtime::now() - moved_at > patience_for(left)) break;
  }
  co_return note_left(std::move(asked), left, tally);
}

}  // namespace

Task<Result<Tally>> decide(Session& session, std::string type, HoldSelection selection, bool dry_run) {
  const auto table = co_await read_holds(session);
  if (!table) co_return fail(table.error());
  if (selection.objects.empty()) warn_of_gaps(session, *table);
  auto decision = plan_decision(table->rows, type, selection);
  if (!decision) co_return fail(decision.error());
  auto& [asked, tally, notes] = *decision;
  for (const std::string& note : notes) session.tell(Notice::note, note);
  if (dry_run || asked.empty()) {
    tally.done = std::move(asked);
    co_return tally;
  }
  const Json data = {{"holds", state::join_ids(ids_of(asked))}};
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
