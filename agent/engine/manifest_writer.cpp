#include "manifest_writer.h"

#include "hubtether/apply/managed_fields.h"
#include "hubtether/core/guarded_patch.h"
#include "hubtether/core/text.h"

namespace hubtether::engine {

constexpr int max_amendments = 10;  // each deals with all the faults of one kind that the server names

namespace {

Result<> check_redundant(const std::vector<apply::Refusal::Repeating>& repeats, const char* remedy) {
  const auto needed = std::ranges::find(repeats, false, &apply::Refusal::Repeating::is_redundant);
  if (needed == repeats.end()) return {};
  return fail(
      to_pointer(needed->path) +
      " repeats a key, and needs both items; before Kubernetes 1.29 such an object cannot be managed: " + remedy);
}

}  // namespace

// After a refusal. True if the manifest has changed, and is worth another try.
Task<bool> ManifestWriter::amend() {
  refusal_ = apply::Refusal(api_.remarks().status);
  if (!refusal_.is_of_schema()) co_return refusal_.drop_nulls(manifest_);

  // An apply names one unknown field, in prose. A create warns of them all, whether or not the object exists.
  std::ignore = co_await check_as_new();
  Json whole = with_repeats(manifest_);
  const std::vector<std::string> unknown = apply::drop_unknown_fields(whole, api_.remarks().warnings);
  if (!unknown.empty()) {
    unknown_fields_.insert(unknown_fields_.end(), unknown.begin(), unknown.end());
    manifest_ = std::move(whole);
    repeats_.clear();
    co_return true;
  }
  if (apply::Refusal(api_.remarks().status).names_duplicate()) co_return false;
  const auto repeats = refusal_.drop_repeats(manifest_);
  repeats_.insert(repeats_.end(), repeats.begin(), repeats.end());
  co_return !repeats.empty();
}

Task<Result<Json>> ManifestWriter::dry_run_apply() {
  for (int round = 0;; ++round) {
    auto after = co_await api_.dry_run(api_.apply_call(manifest_));
    if (after || round == max_amendments || !co_await amend()) co_return after;
  }
}

Task<Result<>> ManifestWriter::check_as_new() {
  const auto created = co_await api_.dry_run(api_.create_call(with_repeats(manifest_)));
  if (!created && created.error().status != 409) co_return fail(created.error());
  co_return Result<>();
}

Json ManifestWriter::with_repeats(Json object) const {
  for (const auto& [path, list, is_redundant] : repeats_) {
    if (const auto place = counterpart(path, manifest_, object)) set_field(object, *place, list);
  }
  return object;
}

// `object` is the result of a dry run, so it also has what others have written since the read. That is left out.
Conditional ManifestWriter::patch_to(Json object) const {
  const Json& live = api_.object();
  const auto is_foreign = [&](const Json& step) {
    const FieldPath place = footprint(live, path_in(step));
    return find_field(manifest_, place) == nullptr && !apply::our_part(live, place) &&
           !apply::is_inside_atomic(live, place);
  };
  const bool others_wrote = version_of(object) != version_of(live);
  Json steps = content_steps(live, with_repeats(std::move(object)));
  if (others_wrote) std::erase_if(steps.get_ref<Json::array_t&>(), is_foreign);
  return api_.conditional_call(std::move(steps));
}

// A dry run of the write with the repeats. Before 1.29 it would wipe managedFields, and with them the proof that the
// object is the agent's. There the repeats are given up, if they make no difference.
Task<Result<Json>> ManifestWriter::try_repeats(Json applied) {
  auto plain = api_.object().is_null() ? api_.dry_run(api_.create_call(with_repeats(manifest_)))
                                       : api_.dry_run(patch_to(applied));
  auto after = co_await std::move(plain);
  refusal_ = apply::Refusal(api_.remarks().status);
  if (!after || !is_blank(at(*after, "metadata", "managedFields"))) co_return after;
  const auto repeats = std::exchange(repeats_, {});
  co_return check_redundant(repeats, "give each key once in the source").map([&] { return std::move(applied); });
}

// Before 1.29 no apply works on an object that someone has given a repeated key. True if this has mended one.
Task<Result<bool>> ManifestWriter::drop_stored_repeats() {
  const apply::Refusal refusal(api_.remarks().status);
  Json mended = api_.object();
  const auto repeats = refusal.drop_repeats(mended);
  if (refusal.is_of_schema() || repeats.empty()) co_return false;
  auto done = check_redundant(repeats, "give each key once in the object on the worker");
  if (done) done = co_await api_.write(api_.conditional_call(content_steps(api_.object(), std::move(mended))));
  co_return done.map([] { return true; });
}

Task<Result<Json>> ManifestWriter::dry_run() {
  auto after = co_await dry_run_apply();
  api_.result().unknown_fields = unknown_fields_;
  if (!after || repeats_.empty()) co_return after;
  co_return co_await try_repeats(std::move(*after));
}

// No apply can carry a repeated key, and dropping one would change what a container sees. So the content goes in one
// plain write, and then the fields are recorded as the agent's, just as the apply would have recorded them.
Task<Result<>> ManifestWriter::write_with_repeats(Json applied) {
  Json managers = at(applied, "metadata", "managedFields");
  auto content = api_.object().is_null() ? api_.write(api_.create_call(with_repeats(manifest_)))
                                         : api_.write(patch_to(std::move(applied)));
  if (const auto written = co_await std::move(content); !written) co_return written;
  const Json patch = {{"metadata", {{"managedFields", std::move(managers)}, {"uid", uid_of(api_.object())}}}};
  co_return co_await api_.write(api_.patch_call(kube::merge_patch, patch));
}

Task<Result<>> ManifestWriter::write(const char* field, std::string value) {
  const auto apply = [&] {
    manifest_["metadata"][field] = value;  // a copy of a large one would take long
    kube::Call conditional = api_.apply_call(manifest_);
    manifest_["metadata"].erase(field);
    return api_.write(std::move(conditional));
  };
  Result<> written;
  if (repeats_.empty()) written = co_await apply();
  if (!written && written.error().status == 500) {
    const auto mended = co_await drop_stored_repeats();
    if (!mended) co_return fail(mended.error());
    if (*mended) value = text_at(api_.object(), "metadata", field);
    if (*mended) written = co_await apply();
  }
  if (!repeats_.empty() || (!written && co_await amend())) {
    auto applied = co_await dry_run_apply();
    if (!applied) co_return fail(applied.error());
    if (!repeats_.empty()) {
      if (const auto tried = co_await try_repeats(*applied); !tried) co_return fail(tried.error());
    }
    if (repeats_.empty()) written = co_await apply();
    if (!repeats_.empty()) written = co_await write_with_repeats(std::move(*applied));
    refusal_ = apply::Refusal(api_.remarks().status);
  }
  if (!written) co_return written;

  api_.result().unknown_fields = unknown_fields_;
  for (const std::string& unknown : unknown_fields_) {
    api_.result().warnings.push_back("dropped the field " + shorten(unknown, 300) +
                                     ", which this cluster does not know");
  }
  // An apply that takes a map's last key leaves null. The next one, with nothing to take, leaves the empty map.
  if (!repeats_.empty() || !apply::has_nulled_map(api_.object(), manifest_)) co_return written;
  value = text_at(api_.object(), "metadata", field);
  co_return co_await apply();
}

}  // namespace hubtether::engine
