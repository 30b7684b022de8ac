// Brings the state of an earlier release to the present format.
#include "fields.h"

namespace hubtether::state {
namespace {

// Format 1 had a ledger for prunes and one for rollbacks. The guard finds its holds again, so of the second ledger only
// what an operator has disowned is kept.
Json holds_of_format_1(const Json& state) {
  Json ledger = expect(state, "prune", &Json::is_object);
  Json batches = Json::array();
  for (Json batch : list_in(ledger, "holds")) {
    if (at(batch, "reason") == "precious") batch["reason"] = "cascading";
    if (at(batch, "reason") == "released") batch["reason"] = "disowned";
    batches.push_back(std::move(batch));
  }
  if (state.contains("rollback")) {
    for (const Json& batch : list_in(state["rollback"], "holds")) {
      if (at(batch, "reason") == "released") batches.push_back(batch);
    }
  }
  ledger["holds"] = std::move(batches);
  return ledger;
}

// A trace was an id, `i` if the hub had not caught up or else `-`, the current content, a revert, and older contents.
Json guard_of_format_1(const Json& state) {
  constexpr std::size_t content_size = 8, current_at = id_digits + 1, older_at = current_at + 2 * content_size;
  Json guard = {{"tombstones", Json::array()}};
  if (!state.contains("rollback")) {
    if (!is_true(at(state, "serving", "afterSwitch"))) guard["behind"] = "";
    return guard;
  }
  const Json& rollback = state["rollback"];
  std::string behind;
  for (const Json& each : list_in(rollback, "traces")) {
    const std::string& trace = text(each);
    if (trace.size() < older_at) throw Malformed{};
    const std::string id = trace.substr(0, id_digits);
    if (trace[id_digits] == 'i') behind += id;
    guard["tombstones"].push_back(id + "-p" + trace.substr(current_at, content_size) + trace.substr(older_at));
  }
  if (rollback.contains("inherited")) guard["behind"] = string_in(rollback, "inherited") + behind;
  return guard;
}

}  // namespace

Json migrate_from_format_1(Json state) {
  Json holds = holds_of_format_1(state), guard = guard_of_format_1(state);
  state["holds"] = std::move(holds);
  state["guard"] = std::move(guard);
  return state;
}

}  // namespace hubtether::state
