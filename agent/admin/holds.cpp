#include "hubtether/admin/holds.h"

#include <fmt/core.h>

#include <algorithm>

#include "hubtether/rules/kinds.h"

namespace hubtether::admin {
namespace {

// kubectl's, for the kinds that people type most.
constexpr std::array<std::pair<std::string_view, std::string_view>, 14> short_names{{
    {"cm", "configmap"},
    {"crd", "customresourcedefinition"},
    {"cj", "cronjob"},
    {"deploy", "deployment"},
    {"ds", "daemonset"},
    {"hpa", "horizontalpodautoscaler"},
    {"ing", "ingress"},
    {"netpol", "networkpolicy"},
    {"ns", "namespace"},
    {"pv", "persistentvolume"},
    {"pvc", "persistentvolumeclaim"},
    {"sa", "serviceaccount"},
    {"sts", "statefulset"},
    {"svc", "service"},
}};

std::pair<std::string, std::string> split_at(const std::string& text, char separator) {
  const auto found = text.find(separator);
  return found == std::string::npos ? std::pair(text, std::string())
                                    : std::pair(text.substr(0, found), text.substr(found + 1));
}

}  // namespace

// The reverse of Key::str().
rules::Key HoldRow::key() const {
  const auto [type, place] = split_at(object.name, ' ');
  const auto [kind, group] = split_at(type, '.');
  const auto [first, second] = split_at(place, '/');
  return {rules::Side::worker, group, kind, second.empty() ? "" : first, second.empty() ? first : second};
}

// `reference` is KIND/NAME as for kubectl, or an object as `holds` prints it.
bool is_named(const HoldRow& row, const std::string& reference, const HoldSelection& selection) {
  if (!selection.rule.empty() && row.terms.rule != selection.rule) return false;
  const std::string& ns = selection.ns;
  if (reference == row.object.name) return true;
  const rules::Key key = row.key();
  const auto [type, name] = split_at(reference, '/');
  const auto [kind, group] = split_at(lowercase(type), '.');
  const std::string own_kind = lowercase(key.kind);
  const bool same_kind =
      kind == own_kind || kind == rules::usual_plural(key.kind) ||
      std::ranges::count(short_names, std::pair<std::string_view, std::string_view>(kind, own_kind)) > 0;
  return same_kind && name == key.name && (group.empty() || group == key.group) &&
         (ns.empty() || key.ns.empty() || ns == key.ns);
}

bool is_in_scope(const HoldRow& row, const HoldSelection& selection) {
  return (selection.rule.empty() || row.terms.rule == selection.rule) &&
         (selection.ns.empty() || row.key().ns == selection.ns);
}

std::vector<HoldRow> rows_of(const state::HoldListing& listing) {
  std::vector<HoldRow> rows;
  for (const auto& [terms, objects] : listing.holds) {
    for (const holds::HeldObject& object : objects) rows.push_back({terms, object});
  }
  const auto identity = [](const HoldRow& row) { return std::tie(row.terms.rule, row.object.name, row.object.id); };
  std::ranges::sort(rows, {}, identity);
  const auto repeated = std::ranges::unique(rows, {}, identity);  // an object and its status
  rows.erase(repeated.begin(), repeated.end());
  return rows;
}

std::set<holds::ObjectId> ids_of(const std::vector<HoldRow>& rows) {
  std::set<holds::ObjectId> ids;
  for (const HoldRow& row : rows) ids.insert(row.object.id);
  return ids;
}

Task<Result<HoldTable>> read_holds(Session& session) {
  const std::string& ns = session.config.worker.ns;
  state::StateStore store(session.worker->client(), ns);
  const auto state = co_await store.load({});
  if (!state) co_return fail(state.error());
  if (!store.exists())
    co_return fail("no agent has stored its state in the namespace " + ns + "; see --agent-namespace");

  const state::HoldListing& listing = state->listing;
  const Duration passed = std::min(runtime::wall_time() - listing.at, listing.timers_current_for);
  co_return HoldTable{rows_of(after(passed, listing)), listing.unlisted, listing.warnings, state->ledger.hub};
}

Result<std::vector<HoldRow>> choose_holds(const std::vector<HoldRow>& rows, const HoldSelection& selection) {
  std::set<holds::ObjectId> ids;
  for (const std::string& reference : selection.objects) {
    std::set<std::string> names;
    for (const HoldRow& row : rows) {
      if (!is_named(row, reference, selection)) continue;
      ids.insert(row.object.id);
      names.insert(row.object.name);
    }
    if (names.empty()) {
      return fail(fmt::format("{} is not held{}; see `hubtether holds`", shorten(reference, 300),
                              selection.ns.empty() ? "" : " in " + selection.ns));
    }
    if (names.size() > 1)
      return fail(reference + " may be " + *names.begin() + " or " + *names.rbegin() + "; give -n, or KIND.GROUP");
  }
  for (const HoldRow& row : rows) {
    if (selection.objects.empty() && is_in_scope(row, selection)) ids.insert(row.object.id);
  }
  if (ids.empty() && !selection.rule.empty())
    return fail("the rule " + shorten(selection.rule, 80) + " has no such hold; see `hubtether holds`");
  std::vector<HoldRow> chosen = rows;
  std::erase_if(chosen, [&](const HoldRow& row) { return !ids.contains(row.object.id); });
  return chosen;
}

void warn_of_gaps(Session& session, const HoldTable& table) {
  for (const std::string& warning : table.warnings) session.tell(Notice::note, warning);
  if (table.unlisted == 0) return;
  session.tell(Notice::note, "holds that are not listed: " + std::to_string(table.unlisted) +
                                 "; the agent has not seen their objects yet, or has no room for more names");
}

}  // namespace hubtether::admin
