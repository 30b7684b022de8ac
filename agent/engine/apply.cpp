// Makes one object what is desired: creates it, updates it, or where that is allowed deletes it and creates it again.
#include "hubtether/apply/changed_fields.h"
#include "hubtether/apply/intent.h"
#include "hubtether/apply/managed_fields.h"
#include "hubtether/apply/recreation.h"
#include "hubtether/core/marks.h"
#include "manifest_writer.h"
#include "writes.h"

namespace hubtether::engine {
namespace {

// No stored object has this version, so an apply that names it creates the object or fails, and never overwrites.
constexpr const char* only_if_absent = "1";
// After this many conflicts the version is no longer named, as a busy object's would never be current.
constexpr int max_conflicts = 3;

bool is_marked_as_desired(const ObjectApi& api) {
  return text_at(api.object(), "metadata", "annotations", marks::digest).starts_with(api.job().desired->digest.hex());
}

ManifestWriter writer_of(ObjectApi& api, Json body) {
  const Assignment& assignment = api.assignment();
  const plan::Job& job = api.job();
  Json manifest = marked(std::move(body), *job.desired, assignment.rule_name, assignment.owner, job.replaced);
  // An object that has this content already keeps its history, or a dry run would show a difference.
  if (is_marked_as_desired(api)) {
    const Json& stored = at(api.object(), "metadata", "annotations");
    for (const char* mark : {marks::replaced, marks::source, marks::revision})
      manifest["metadata"]["annotations"].merge_patch({{mark, at(stored, mark)}});
  }
  return {api, std::move(manifest)};
}

ManifestWriter writer_of_new(ObjectApi& api) {
  return writer_of(api, apply::intent_for(*api.job().desired, Json()).body);
}

Task<Result<>> create_object(ObjectApi& api, Json predecessor) {
  if (api.job().has_run) co_return Result<>();
  ManifestWriter writer = writer_of(api, apply::successor_of(*api.job().desired, predecessor));
  api.result().created = true;
  co_return co_await writer.write("resourceVersion", only_if_absent);
}

Task<Result<>> set_managers(ObjectApi& api, Json managers, const char* condition) {
  const Json patch = {
      {"metadata", {{"managedFields", std::move(managers)}, {condition, at(api.object(), "metadata", condition)}}}};
  return api.write(api.patch_call(kube::merge_patch, patch));
}

// Apply removes a dropped field only if no other manager holds it, and an adopted object has such managers.
Task<Result<>> take_sole_ownership(ObjectApi& api, bool name_version) {
  const plan::Job& job = api.job();
  const auto managers = apply::sole_ownership(
      api.object(), job.key.side == rules::Side::hub || job.desired->mode == rules::Mode::replace);
  if (!managers) co_return Result<>();
  co_return co_await set_managers(api, *managers, name_version ? "resourceVersion" : "uid");
}

// A patch that clears the way for an apply whose merge was refused, if the server would take one.
Task<std::optional<Conditional>> way_clearing(ObjectApi& api, const apply::Refusal& refusal) {
  Json steps = refusal.replacements(apply::intent_for(*api.job().desired, api.object(), true).body, api.object());
  if (steps.empty()) co_return std::nullopt;
  Conditional call = api.conditional_call(std::move(steps));
  const auto after = co_await api.dry_run(call);
  const bool helps = after ? !api.has_content_of(*after) : after.error().status == 409;
  co_return helps ? std::optional(std::move(call)) : std::nullopt;
}

// If the source has not changed, or the fault is in the metadata, what is in the way was put there on the worker.
bool is_local_clash(const ObjectApi& api, const apply::Refusal& refusal) {
  const auto in_metadata = [](const std::string& field) { return field.starts_with("metadata."); };
  return !refusal.says_immutable() && (is_marked_as_desired(api) || std::ranges::all_of(refusal.fields(), in_metadata));
}

// For an update that failed validation. If the same content is valid as a new object, an immutable field has changed.
Task<Result<>> check_recreation(ObjectApi& api, apply::Refusal refusal, Error refused) {
  const plan::Job& job = api.job();
  ManifestWriter as_new = writer_of_new(api);
  const auto valid = co_await as_new.check_as_new();
  if (!valid)
    co_return job.may_recreate ? fail("not recreated, as the new object would be refused", valid.error())
                               : fail(std::move(refused));
  if (is_local_clash(api, refusal)) {
    refused.message += "; this clashes with something that was set on the object itself: undo that";
  } else if (const std::string why = apply::why_never_recreated(job.key, api.object(), reparse(job.desired->body));
             !why.empty()) {
    refused.message += "; " + why;
  } else if (job.has_run && !job.desired->is_hook) {
    refused.message += "; a Job with this content has run before, and is not run again";
  } else if (!job.may_recreate) {
    refused.message +=
        std::string("; the field is immutable: to have the object deleted and created again, annotate its source ") +
        marks::recreate + ": \"true\", or set recreate: true on the rule";
  } else {
    co_return Result<>();
  }
  co_return fail(std::move(refused));
}

Task<Result<>> replace_object(ObjectApi& api) {
  Json predecessor = api.object();
  const auto claim_owners = co_await api.claim_owners();
  if (!claim_owners && claim_owners.error().status != 403) co_return fail(claim_owners.error());
  const bool orphans = apply::must_orphan(api.job().key, uid_of(predecessor),
                                          claim_owners ? std::optional(*claim_owners) : std::nullopt);
  const Json preconditions = {{"uid", uid_of(predecessor)}};
  if (const auto deleted = co_await api.write(api.delete_call(preconditions, orphans)); !deleted) co_return deleted;
  api.result().recreated = true;
  // It stays until the garbage collector has let go of what it owns. Its watch then shows it gone, and it is created.
  if (orphans) co_return co_await api.read();
  co_return co_await create_object(api, std::move(predecessor));
}

Task<Result<>> recreate_object(ObjectApi& api, apply::Refusal refusal, Error refused) {
  const auto allowed = co_await check_recreation(api, std::move(refusal), std::move(refused));
  co_return allowed ? co_await replace_object(api) : allowed;
}

// A hook runs again for any new content, also for one that could be written in place.
bool is_new_run(const plan::Job& job, const apply::LiveObject& live) {
  const apply::DesiredObject& desired = *job.desired;
  if (!desired.is_hook || job.has_run || !live.owned || live.applied == Digest{}) return false;
  return live.applied != desired.digest && apply::content_id(live.applied) != desired.former_content.id;
}

Task<Result<>> run_again(ObjectApi& api) {
  ManifestWriter as_new = writer_of_new(api);
  const auto valid = co_await as_new.check_as_new();
  co_return valid ? co_await replace_object(api) : valid;
}

Task<Result<>> update_object(ObjectApi& api, bool name_version) {
  for (bool cleared = false;; cleared = true) {
    apply::Intent intent = apply::intent_for(*api.job().desired, api.object());
    ManifestWriter writer = writer_of(api, std::move(intent.body));
    const char* condition = intent.follows_live && name_version ? "resourceVersion" : "uid";
    const auto written = co_await writer.write(condition, text_at(api.object(), "metadata", condition));
    if (written || writer.refusal().fields().empty()) co_return written;

    std::optional<Conditional> clearing;
    if (!cleared) clearing = co_await way_clearing(api, writer.refusal());
    if (!clearing) co_return co_await recreate_object(api, writer.refusal(), written.error());
    if (const auto made_way = co_await api.write(std::move(*clearing)); !made_way) co_return made_way;
  }
}

// A dry run tells a canonical form from drift.
Task<Result<bool>> is_already_right(ObjectApi& api) {
  if (apply::satisfies(api.object(), *api.job().desired)) co_return true;
  ManifestWriter writer = writer_of(api, apply::intent_for(*api.job().desired, api.object()).body);
  const auto after = co_await writer.dry_run();
  if (!after && !writer.refusal().fields().empty()) co_return false;
  if (!after) co_return fail(after.error());
  if (!api.has_content_of(*after)) co_return false;
  // A verdict does not count if it is on an older version than the watch has seen.
  const auto current = co_await api.catch_up_with(*after);
  co_return current.map([] { return true; });
}

Task<Result<>> read_and_apply(ObjectApi& api, bool name_version) {
  if (const auto found = co_await api.read(); !found) co_return found;
  if (api.result().absent) co_return co_await create_object(api, nullptr);

  const plan::Job& job = api.job();
  const apply::LiveObject live =
      apply::summarise(job.key.side, api.object(), api.assignment().owner, job.live ? &*job.live : nullptr);
  if (job.desired->mode == rules::Mode::create_only) co_return Result<>();
  if (!live.may_take(*job.desired)) co_return fail(std::string(plan::not_ours));
  if (live.terminating) co_return fail("its deletion waits for the finalizer " + live.details().finalizers);
  if (live.owned && live.applied == job.desired->digest) {
    const auto right = co_await is_already_right(api);
    if (!right || *right) co_return right.map([](bool) {});
  }
  if (is_new_run(job, live)) co_return co_await run_again(api);
  if (const auto taken = co_await take_sole_ownership(api, name_version); !taken) co_return taken;
  co_return co_await update_object(api, name_version);
}

// An apply is checked in every API version that a manager has written. It fails for good if one of those lacks a field
// that the wanted version fills in by default.
Task<Result<>> apply_across_versions(ObjectApi& api, bool name_version) {
  const auto applied = co_await read_and_apply(api, name_version);
  if (applied || !apply::Refusal(api.remarks().status).is_of_stored_schema()) co_return applied;
  const auto managers = apply::managers_in_one_version(api.object());
  if (!managers) co_return applied;
  const auto mended = co_await set_managers(api, *managers, name_version ? "resourceVersion" : "uid");
  co_return mended ? co_await read_and_apply(api, name_version) : mended;
}

}  // namespace

Task<Result<>> apply_object(ObjectApi& api) {
  const plan::Job& job = api.job();
  if (!job.read_first && !job.live) {
    const auto created = co_await create_object(api, nullptr);
    if (created || created.error().status != 409) co_return created;
  } else if (!job.read_first) {
    ManifestWriter writer = writer_of_new(api);
    const auto written = co_await writer.write("uid", job.live->uid);
    if (written || writer.refusal().fields().empty()) co_return written;
  }
  for (int conflicts = 0;; ++conflicts) {
    api.result().created = false;
    const auto applied = co_await apply_across_versions(api, conflicts < max_conflicts);
    if (applied || applied.error().status != 409 || api.result().created || conflicts == max_conflicts)
      co_return applied;
  }
}

Task<Result<std::vector<std::string>>> preview_apply(ObjectApi& api) {
  ManifestWriter writer = writer_of(api, apply::intent_for(*api.job().desired, api.object()).body);
  const auto after = co_await writer.dry_run();
  if (after) co_return apply::fields_changed(api.object(), *after);
  std::vector<std::string> fields = writer.refusal().fields();
  if (fields.empty()) co_return fail(after.error());
  if (co_await way_clearing(api, writer.refusal())) co_return fields;
  const auto allowed = co_await check_recreation(api, writer.refusal(), after.error());
  co_return allowed.map([&] { return fields; });
}

}  // namespace hubtether::engine
