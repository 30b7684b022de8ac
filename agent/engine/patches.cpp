// Sends a SyncSet's patches of one object, each only if its effect is not there.
#include "hubtether/apply/changed_fields.h"
#include "hubtether/apply/json_patch.h"
#include "writes.h"

namespace hubtether::engine {
namespace {

using Effect = apply::JsonPatch::Effect;

// A request that would change the object, and what the object would then be.
struct Change {
  kube::Call call;
  Json after;
  std::optional<Json> steps;  // to send instead, which are right only for the object that was read
};
using MaybeChange = Result<std::optional<Change>>;

Task<MaybeChange> try_out(ObjectApi& api, kube::Call call) {
  auto after = co_await api.dry_run(call);
  if (!after) co_return fail(after.error());
  std::optional<Json> steps = apply::keep_patch_marks(api.object(), *after);
  if (api.has_content_of(*after)) co_return std::nullopt;
  co_return Change{std::move(call), std::move(*after), std::move(steps)};
}

Task<MaybeChange> json_change(ObjectApi& api, const Json& steps, const std::string& id) {
  const apply::JsonPatch patch(steps, id, api.object());
  const Effect effect = patch.recorded_effect();
  if (effect == Effect::partly_there) {
    co_return fail(
        "a part of its JSON patch has been undone, and running it again would repeat the rest; undo the rest too, or "
        "remove the annotation " +
        patch.mark());
  }
  const Json tried = effect == Effect::there ? patch.repeatable_steps() : steps;
  if (tried.empty()) co_return std::nullopt;
  auto change = co_await try_out(api, api.patch_call(kube::json_patch, tried));
  // A patch that tests or removes a field fails the second time.
  const bool refused = !change && change.error().status == 422;
  if (refused && (effect == Effect::there || patch.shows_effect())) co_return std::nullopt;
  if (!change || !*change || effect == Effect::there || !patch.needs_mark()) co_return change;

  Change& first_run = **change;
  if (const auto rest = patch.without_repeats(first_run.after); rest && effect == Effect::unrecorded) {
    if (api.has_content_of(*rest)) co_return std::nullopt;  // someone has run it before
    // The other differences must be the patch's own.
    if (const auto same = co_await api.catch_up_with(*rest); !same) co_return fail(same.error());
  }
  first_run.steps = patch.with_mark(first_run.steps.value_or(tried), first_run.after);
  co_return change;
}

Task<MaybeChange> change_by(ObjectApi& api, const Json& patch) {
  const std::string& type = text_at(patch, "type");
  if (type == "json") return json_change(api, at(patch, "patch"), text_at(patch, "id"));
  return try_out(api, api.patch_call(type == "merge" ? kube::merge_patch : "application/strategic-merge-patch+json",
                                     at(patch, "patch")));
}

}  // namespace

Task<Result<>> patch_object(ObjectApi& api) {
  if (const auto found = co_await api.read(); !found) co_return found;
  if (api.result().absent) co_return fail("the object to patch does not exist");
  if (apply::content_digest(api.object(), *api.job().desired) == api.job().patched) co_return Result<>();
  for (const Json& patch : reparse(api.job().desired->body)) {
    auto change = co_await change_by(api, patch);
    if (!change) co_return fail(change.error());
    if (!*change) continue;
    auto& [call, after, steps] = **change;
    auto write = steps ? api.write(api.conditional_call(std::move(*steps))) : api.write(std::move(call));
    if (const auto written = co_await std::move(write); !written) co_return written;
  }
  co_return Result<>();
}

Task<Result<std::vector<std::string>>> preview_patches(ObjectApi& api) {
  std::vector<std::string> fields;
  for (const Json& patch : reparse(api.job().desired->body)) {
    const auto change = co_await change_by(api, patch);
    if (!change) co_return fail(change.error());
    if (*change) std::ranges::move(apply::fields_changed(api.object(), (*change)->after), std::back_inserter(fields));
  }
  co_return fields;
}

}  // namespace hubtether::engine
