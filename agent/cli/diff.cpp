// `diff`: what following a hub would create, change and prune, and which of that would take the worker back.
#include "commands.h"
#include "dry_run.h"
#include "hubtether/engine/applier.h"
#include "output.h"

namespace hubtether::cli {
namespace {

struct Row {
  std::string action, rule, object;
  bool is_rollback = false;
  std::vector<std::string> fields;
};

struct Comparison {
  std::vector<Row> rows;
  std::vector<std::string> errors;
};

Task<> describe(kube::Client& worker, const plan::View& view, report::Difference difference, Comparison& comparison) {
  const plan::Job job = plan::job_for(view, *difference.entry, difference.action, {0, difference.rule});
  Row row{job.desired ? "create" : "prune", view.rules[job.rule].name, job.key.str(), difference.is_rollback};
  if (job.desired && (job.live || job.read_first || !rules::is_owned(job.desired->mode))) {
    const engine::Assignment assignment{job, row.rule, view.objects.owner()};
    auto preview = co_await engine::preview(worker, assignment, {});
    if (!preview) comparison.errors.push_back(row.object + ": " + preview.error().message);
    if (preview && preview->exists && preview->fields.empty()) co_return;
    if (!preview || preview->exists) row.action = "change";
    if (preview) row.fields = std::move(preview->fields);
  }
  comparison.rows.push_back(std::move(row));
}

void print_comparison(const Comparison& comparison, const Options& options) {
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
  if (std::ranges::any_of(comparison.rows, &Row::is_rollback)) {
    print_line(
        "\"rollback\" means that the hub has older content than the worker; after a switch it would be held first");
  }
  if (std::ranges::count(comparison.rows, "prune", &Row::action) > 0) {
    print_line("\"prune\" means that the hub has no source for it; after a switch it would be held first");
  }
  for (const std::string& error : comparison.errors) complain(finding, error);
}

}  // namespace

Task<int> diff(const config::Config& config, const Options& options) {
  Scope scope;
  kube::Client hub(config.hubs[*config.find_hub(options.hub)].access, net::Peer::hub, scope);
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  DryRun dry_run(config, {{options.hub, &hub}}, worker, scope);
  const auto surveyed = co_await dry_run.run();
  Comparison comparison;
  if (surveyed) {
    comparison.errors = dry_run.rule_errors();
    std::ranges::move(dry_run.object_errors(), std::back_inserter(comparison.errors));
    for (const report::Difference& difference : report::differences_under(dry_run.view(), 0))
      co_await describe(worker, dry_run.view(), difference, comparison);
  }
  co_await scope.close();
  if (!surveyed) co_return complain(finding, surveyed.error().message);
  print_comparison(comparison, options);
  co_return comparison.rows.empty() && comparison.errors.empty() ? fine : finding;
}

}  // namespace hubtether::cli
