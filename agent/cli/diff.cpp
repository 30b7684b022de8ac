// `diff`: the agent's own engine follows the hub behind a gate that never opens, and is asked what it would do.
#include <fmt/core.h>

#include "commands.h"
#include "hubtether/engine/applier.h"
#include "hubtether/engine/engine.h"
#include "hubtether/hub/record.h"
#include "hubtether/plan/report.h"
#include "hubtether/state/store.h"
#include "output.h"

namespace hubtether::cli {
namespace {

constexpr Duration listing_timeout = 2min;

struct Difference {
  std::string action, rule, object;
  std::vector<std::string> fields;
};

struct Comparison {
  std::vector<Difference> differences;
  std::vector<std::string> errors;
};

Task<> describe(kube::Client& worker, engine::Assignment assignment, Comparison& comparison) {
  const plan::Job& job = assignment.job;
  Difference difference{job.desired ? "create" : "prune", assignment.rule_name, job.key.str()};
  if (job.desired && (job.live || job.read_first || !rules::is_owned(job.desired->mode))) {
    auto preview = co_await engine::preview(worker, assignment, {});
    if (!preview) comparison.errors.push_back(difference.object + ": " + preview.error().message);
    if (preview && preview->exists && preview->fields.empty()) co_return;
    if (!preview || preview->exists) difference.action = "change";
    if (preview) difference.fields = std::move(preview->fields);
  }
  comparison.differences.push_back(std::move(difference));
}

Task<Result<Comparison>> compare(const config::Config& config, const std::string& name, kube::Client& hub,
                                 kube::Client& worker, Scope& scope) {
  auto reading = co_await hub::read_record(hub, config.record.query(), config.election.timeout, {});
  if (reading.object.is_null()) co_return fail(name + ": " + reading.observation.detail);
  const auto state = co_await state::StateStore(worker, config.worker.ns).load({});
  if (!state && state.error().fault != Fault::other) co_return fail(state.error());

  const std::vector<rules::Rule> rules = config.build_rules();
  plan::Gate shut(1);
  Signal listed;
  Scope syncing(scope);
  // Asked just after a pass of the engine: between two, a list may be in that no rule has rendered yet.
  engine::Engine engine(rules, {config.worker.ns}, {&hub}, worker, shut, {}, state ? state->kinds : plan::Kinds(),
                        state ? plan::JobRuns(state->job_runs) : plan::JobRuns(),
                        {.planned =
                             [&] {
                               if (is_loaded(engine.planner().view(), plan::Lists::whole_or_failing)) listed.notify();
                             }},
                        syncing);
  engine.set_record(0, std::move(reading.object), 0);
  engine.follow(0, name, std::nullopt);
  const plan::View& view = engine.planner().view();
  const bool in_time = co_await listed.wait({}, listing_timeout);
  co_await syncing.close();
  if (!in_time) co_return fail("the lists did not finish within " + format_duration(listing_timeout));

  Comparison comparison;
  const auto reports = plan::report(view, runtime::now());
  for (std::size_t rule = 0; rule < config.sync.size(); ++rule) {
    if (!reports[rule].error.empty())
      comparison.errors.push_back("rule " + rules[rule].name + ": " + reports[rule].error);
    for (const plan::Problem& problem : reports[rule].problems) {
      if (problem.state == plan::State::failed) comparison.errors.push_back(problem.object + ": " + problem.message);
    }
  }
  for (const plan::Job& job : plan::changes_under(view, 0))
    co_await describe(worker, {job, rules[job.rule].name, view.objects.owner()}, comparison);
  co_return comparison;
}

void print_comparison(const Comparison& comparison, const Options& options) {
  Table table{{"ACTION", "RULE", "OBJECT", "FIELDS"}};
  Json list = Json::array();
  for (const auto& [action, rule, object, fields] : comparison.differences) {
    const Tone tone = action == "create" ? Tone::good : action == "change" ? Tone::warning : Tone::bad;
    table.push_back({{action, tone}, rule, object, shorten(join(fields, ", "), 200)});
    list.push_back({{"action", action}, {"rule", rule}, {"object", object}, {"fields", fields}});
  }
  if (options.json()) return print_json({{"hub", options.hub}, {"changes", list}, {"errors", comparison.errors}});
  if (!list.empty()) print_table(table);
  if (list.empty() && comparison.errors.empty()) print_line("following " + options.hub + " would change nothing here");
  if (std::ranges::count(comparison.differences, "prune", &Difference::action) > 0) {
    print_line("\"prune\" means that the hub has no source for it; after a switch it would be held first");
  }
  for (const std::string& error : comparison.errors) complain(finding, error);
}

}  // namespace

Task<int> diff(const config::Config& config, const Options& options) {
  Scope scope;
  kube::Client hub(config.hubs[*config.find_hub(options.hub)].access, net::Peer::hub, scope);
  kube::Client worker(*config.worker.access, net::Peer::worker, scope);
  const auto comparison = co_await compare(config, options.hub, hub, worker, scope);
  co_await scope.close();
  if (!comparison) co_return complain(finding, comparison.error().message);
  print_comparison(*comparison, options);
  co_return comparison->differences.empty() && comparison->errors.empty() ? fine : finding;
}

}  // namespace hubtether::cli
