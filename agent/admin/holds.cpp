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

// `reference` is KIND/NAME as for kubectl, or an object as `holds` prints it.
bool is_named(const HoldRow& row, const std::string& reference, const std::string& ns) {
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

}  // namespace

// The reverse of Key::str().
rules::Key HoldRow::key() const {
  const auto [type, place] = split_at(object.name, ' ');
  const auto [kind, group] = split_at(type, '.');
  const auto [first, second] = split_at(place, '/');
  return {rules::Side::worker, group, kind, second.empty() ? "" : first, second.empty() ? first : second};
}

Task<Result<HoldTable>> read_holds(Session& session) {
  const std::string& ns = session.config.worker.ns;
  state::StateStore store(session.worker->client(), ns);
  const auto state = co_await store.load({});
  if (!state) co_return fail(state.error());
  if (!store.exists())
    co_return fail("no agent has stored its state in the namespace " + ns + "; see --agent-namespace");

  const state::HoldListing& listing = state->listing;
  HoldTable table{.unlisted = listing.unlisted, .warnings = listing.warnings, .hub = state->ledger.hub};
  const Duration passed = std::clamp<Duration>(runtime::wall_time() - listing.at, 0s, listing.timers_current_for);
  for (const auto& [stored_terms, objects] : listing.holds) {
    holds::HoldTerms terms = stored_terms;
    if (terms.left && terms.counting)
      *terms.left -= std::min(*terms.left, std::chrono::floor<std::chrono::seconds>(passed));
    for (const holds::HeldObject& object : objects) table.rows.push_back({terms, object});
  }
  const auto identity = [](const HoldRow& row) { return std::tie(row.terms.rule, row.object.name, row.object.id); };
  std::ranges::sort(table.rows, {}, identity);
  const auto repeated = std::ranges::unique(table.rows, {}, identity);  // an object and its status
  table.rows.erase(repeated.begin(), repeated.end());
  co_return table;
}

Result<std::vector<HoldRow>> choose_holds(const std::vector<HoldRow>& rows, const HoldSelection& selection) {
  std::set<holds::ObjectId> ids;
  const auto is_in_scope = [&](const HoldRow& row) {
    return selection.rule.empty() || row.terms.rule == selection.rule;
  };
  for (const std::string& reference : selection.objects) {
    std::set<std::string> names;
    for (const HoldRow& row : rows) {
      if (!is_in_scope(row) || !is_named(row, reference, selection.ns)) continue;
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
    const bool in_namespace = selection.ns.empty() || row.key().ns == selection.ns;
    if (selection.objects.empty() && is_in_scope(row) && in_namespace) ids.insert(row.object.id);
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
