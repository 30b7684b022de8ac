// `check`, `diff`, `rescue` and `manifests`.
#include "hubtether/admin/inspect.h"

#include <cstdio>

#include "commands.h"
#include "hubtether/core/yaml.h"
#include "output.h"

namespace hubtether::cli {
namespace {

int print_steps(const std::vector<admin::Step>& steps, const Options& options) {
  const bool all_well = std::ranges::count(steps, admin::Grade::failed, &admin::Step::result) == 0;
  const std::map<admin::Grade, Cell> results{{admin::Grade::ok, {"ok", Tone::good}},
                                             {admin::Grade::warning, {"warning", Tone::warning}},
                                             {admin::Grade::failed, {"failed", Tone::bad}}};
  Table table{{"CLUSTER", "STEP", "RESULT", "DETAIL"}};
  Json list = Json::array();
  for (const admin::Step& step : steps) {
    const Cell& result = results.at(step.result);
    table.push_back({step.cluster, step.name, result, step.detail});
    if (!step.remedy.empty()) table.push_back({"", "", "", "remedy: " + step.remedy});
    list.push_back({{"cluster", step.cluster},
                    {"step", step.name},
                    {"result", result.text},
                    {"detail", step.detail},
                    {"remedy", step.remedy}});
  }
  options.json() ? print_json({{"ok", all_well}, {"steps", list}}) : print_table(table);
  return all_well ? fine : finding;
}

void print_comparison(const admin::Comparison& comparison, const Options& options) {
  Table table{{"ACTION", "RULE", "OBJECT", "FIELDS"}};
  Json list = Json::array();
  for (const auto& [action, rule, object, is_rollback, fields] : comparison.rows) {
    const Tone tone = is_rollback || action == "prune" ? Tone::bad : action == "create" ? Tone::good : Tone::warning;
    table.push_back(
        {{action + (is_rollback ? " (rollback)" : ""), tone}, rule, object, shorten(join(fields, ", "), 200)});
    list.push_back(
        {{"action", action}, {"rollback", is_rollback}, {"rule", rule}, {"object", object}, {"fields", fields}});
  }
  if (options.json()) return print_json({{"hub", options.hub}, {"changes", list}, {"errors", comparison.errors}});
  if (!list.empty()) print_table(table);
  if (list.empty() && comparison.errors.empty()) print_line("following " + options.hub + " would change nothing here");
  if (std::ranges::any_of(comparison.rows, &admin::Comparison::Row::is_rollback)) {
    print_line("\"rollback\" means that the hub has older content than the worker; after a switch it would be held");
  }
  if (std::ranges::count(comparison.rows, "prune", &admin::Comparison::Row::action) > 0) {
    print_line("\"prune\" means that the hub has no source for it; after a switch it would be held");
  }
  for (const std::string& error : comparison.errors) complain(finding, error);
}

void print_document(const Json& manifest, const std::string& comment = "") {
  std::fputs(("---\n" + comment + to_yaml(manifest)).c_str(), stdout);
}

}  // namespace

Task<int> check(admin::Session& session, const Options& options) {
  if (!session.config.worker.mistake.empty()) co_return complain(misuse, session.config.worker.mistake);
  co_return print_steps(co_await admin::check(session, options.offline), options);
}

int check_fleet_file(const Options& options) {
  if (const auto file = fleet::FleetFile::load(options.config_path); !file)
    return complain(misuse, file.error().message);
  return print_steps(
      {{"config", "syntax", admin::Grade::ok, "a fleet file, for `hubtether fleet`; no agent can run on it"}}, options);
}

Task<int> diff(admin::Session& session, const Options& options) {
  const auto comparison = co_await admin::diff(session, *session.config.find_hub(options.hub));
  if (!comparison) co_return complain(finding, comparison.error().message);
  print_comparison(*comparison, options);
  co_return comparison->rows.empty() && comparison->errors.empty() ? fine : finding;
}

Task<int> rescue(admin::Session& session, const Options& options) {
  for (const rules::Offer& source :
       co_await admin::rescue(session, *session.config.find_hub(options.hub), options.secrets)) {
    // kubectl removes only what it has applied itself.
    if (!source.before.is_null())
      print_document(source.before, "# As the hub has it now, so that kubectl removes what the next document drops.\n");
    print_document(source.manifest);
  }
  co_return fine;
}

Task<int> manifests(admin::Session& session, const Options& options) {
  const rules::Side side = options.for_hub ? rules::Side::hub : rules::Side::worker;
  const admin::AccessRequest request{side, options.user, options.offline, options.namespaces};
  for (const Json& object : co_await admin::access_manifests(session, request)) print_document(object);
  co_return fine;
}

}  // namespace hubtether::cli
