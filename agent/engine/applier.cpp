#include "hubtether/engine/applier.h"

#include "hubtether/apply/changed_fields.h"
#include "writes.h"

namespace hubtether::engine {
namespace {

using plan::Action;
using rules::Mode;

Task<Result<>> delete_if(ObjectApi& api, const char* field, std::string value) {
  Json preconditions = {{"uid", api.job().live->uid}};
  preconditions[field] = std::move(value);
  const auto deleted = co_await api.write(api.delete_call(preconditions));
  api.result().absent = !deleted && deleted.error().fault == Fault::not_found;
  co_return api.result().absent ? Result<>() : deleted;
}

// The watch may not have shown yet that an operator removed the marks, to keep the object. So it is deleted only as
// last seen, or after a read. The second try names no version, as a busy object's would never be current.
Task<Result<>> prune(ObjectApi& api) {
  const apply::LiveObject& seen = *api.job().live;
  if (api.job().spares_claims) {
    const auto owners = co_await api.claim_owners();
    if (!owners && owners.error().status != 403) co_return fail(owners.error());
    api.result().owns_claims = owners && owners->contains(seen.uid);
    if (api.result().owns_claims) co_return Result<>();
  }
  const auto deleted = co_await delete_if(api, "resourceVersion", seen.version);
  if (deleted || deleted.error().status != 409) co_return deleted;
  if (const auto found = co_await api.read(); !found || api.result().absent) co_return found;
  const apply::LiveObject live = apply::summarise(api.job().key.side, api.object(), api.assignment().owner);
  if (live.uid != seen.uid || !live.owned || live.keep || live.rule != seen.rule) co_return Result<>();
  api.result().object = nullptr;
  co_return co_await delete_if(api, "uid", live.uid);
}

Task<Result<>> change_marks(ObjectApi& api, Json patch) {
  patch["metadata"]["uid"] = api.job().live->uid;
  return api.write(api.patch_call(kube::merge_patch, patch));
}

Task<Result<>> edit(ObjectApi& api) {
  const apply::DesiredObject& desired = *api.job().desired;
  Json patch = reparse(desired.body);
  patch["metadata"]["resourceVersion"] = desired.version;
  Conditional calls{api.patch_call(kube::merge_patch, patch, desired.subresource),
                    api.patch_call(kube::json_patch, Json::array(), desired.subresource)};
  calls.on_fields.body = desired.guarded_body;
  return api.write(std::move(calls));
}

Task<Result<>> step(ObjectApi& api) {
  const plan::Job& job = api.job();
  if (job.action == Action::prune) return prune(api);
  if (job.action == Action::disown) return change_marks(api, apply::unmarking(job.key.side));
  if (job.action == Action::rekey) return change_marks(api, apply::rekeying(*job.live, api.assignment().owner));
  if (job.action == Action::remark) return change_marks(api, apply::remarking(*job.live, *job.desired));
  if (job.desired->mode == Mode::edit) return edit(api);
  if (job.desired->mode == Mode::patch) return patch_object(api);
  if (job.desired->mode != Mode::create) return apply_object(api);
  api.result().created = true;
  return api.write(api.create_call(reparse(job.desired->body)));
}

}  // namespace

Task<plan::JobResult> carry_out(kube::Client& client, Assignment assignment, Stop stop) {
  ObjectApi api(client, std::move(assignment), std::move(stop));
  Result<> outcome = co_await api.resolve();
  try {
    if (outcome) outcome = co_await step(api);
  } catch (const Json::exception& error) {
    outcome = fail(unexpected_shape(error));
  }
  co_return api.finish(std::move(outcome));
}

Task<Result<Preview>> preview(kube::Client& client, Assignment assignment, Stop stop) {
  ObjectApi api(client, std::move(assignment), std::move(stop));
  auto found = co_await api.resolve();
  if (found) found = co_await api.read();
  if (!found && found.error().fault != Fault::not_served) co_return fail(found.error());
  if (api.object().is_null()) co_return Preview();

  const apply::DesiredObject& desired = *api.job().desired;
  Result<std::vector<std::string>> fields;
  if (desired.mode == Mode::edit) fields = apply::fields_set_by(reparse(desired.body));
  if (desired.mode == Mode::patch) fields = co_await preview_patches(api);
  if (desired.mode == Mode::apply || desired.mode == Mode::replace) fields = co_await preview_apply(api);
  co_return fields.map([](const std::vector<std::string>& names) { return Preview{true, names}; });
}

}  // namespace hubtether::engine
