#include "dry_run.h"
#include "hubtether/admin/inspect.h"
#include "hubtether/engine/applier.h"

namespace hubtether::admin {
namespace {

Task<> describe(kube::Client& worker, const plan::View& view, report::Difference difference, Comparison& comparison) {
  const plan::Job job = plan::job_for(view, *difference.entry, difference.action, {0, difference.rule});
  Comparison::Row row{job.desired ? "create" : "prune", view.rules[job.rule].name, job.key.str(),
                      difference.is_rollback};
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

}  // namespace

Task<Result<Comparison>> diff(Session& session, std::size_t hub) {
  DryRun dry_run(session, {hub});
  if (const auto ran = co_await dry_run.run(); !ran) co_return fail(ran.error());
  const DryRun::Errors errors = dry_run.errors();
  Comparison comparison{.errors = errors.of_rules};
  std::ranges::copy(errors.of_objects, std::back_inserter(comparison.errors));
  for (const report::Difference& difference : report::differences_under(dry_run.view(), 0))
    co_await describe(session.worker->client(), dry_run.view(), difference, comparison);
  co_return comparison;
}

}  // namespace hubtether::admin
