#include "hubtether/engine/applier.h"

#include "hubtether/core/marks.h"
#include "hubtether/rules/objects.h"

namespace hubtether::engine {
namespace {

using plan::Action;
using plan::content_digest;
using plan::DesiredObject;
using plan::Job;
using plan::JobResult;
using plan::LiveObject;
using rules::Key;
using rules::Mode;
using rules::Side;

// No stored object has this version, so an apply that names it creates the object or fails, and never overwrites.
constexpr const char* only_if_absent = "1";

const char* content_type_of(const std::string& patch_type) {
  if (patch_type == "json") return kube::json_patch;
  return patch_type == "merge" ? kube::merge_patch : "application/strategic-merge-patch+json";
}

void collect_fields(const Json& patch, const std::string& path, std::vector<std::string>& fields) {
  for (const auto& [name, value] : members(patch)) {
    const std::string field = path.empty() ? name : std::string(path).append(".").append(name);
    if (value.is_object() && !value.empty()) {
      collect_fields(value, field, fields);
    } else if (!name.starts_with(marks::prefix)) {
      fields.push_back(field);
    }
  }
}

Json comparable(Json object) {
  for (const char* field : {"managedFields", "resourceVersion", "generation"}) object["metadata"].erase(field);
  return object;
}

class Applier {
 public:
  Applier(kube::Client& client, Assignment assignment, Stop stop)
      : client_(client),
        assignment_(std::move(assignment)),
        job_(assignment_.job),
        key_(job_.key),
        stop_(std::move(stop)) {}

  Task<JobResult> run() {
    result_.outcome = co_await resolve();
    try {
      if (result_.outcome) result_.outcome = co_await step();
    } catch (const Json::exception& error) {
      result_.outcome = fail(unexpected_shape(error));
    }
    if (!result_.outcome && result_.outcome.error().fault == Fault::not_served) client_.forget(resource_);
    co_return std::move(result_);
  }

  Task<Result<Preview>> preview() {
    auto found = co_await resolve();
    if (found) found = co_await read();
    if (!found && found.error().fault != Fault::not_served) co_return fail(found.error());
    Preview preview{.exists = !result_.object.is_null()};
    if (!preview.exists) co_return preview;
    const DesiredObject& desired = *job_.desired;
    if (desired.mode == Mode::edit) collect_fields(reparse(desired.body), "", preview.fields);
    std::vector<kube::Call> calls;
    if (desired.mode == Mode::patch) calls = patches();
    if (desired.mode == Mode::apply || desired.mode == Mode::replace) calls = {apply_call()};
    for (kube::Call& call : calls) {
      const auto after = co_await dry_run(std::move(call));
      if (!after) co_return fail(after.error());
      collect_fields(merge_diff(comparable(result_.object), comparable(*after)), "", preview.fields);
    }
    co_return preview;
  }

 private:
  Task<Result<>> step() {
    if (job_.action == Action::prune) return prune();
    if (job_.action == Action::disown) return change_marks(plan::unmarking(key_.side));
    if (job_.action == Action::remark) {
      return change_marks(
          {{"metadata", {{"annotations", {{marks::keep, job_.desired->keep ? Json("true") : Json()}}}}}});
    }
    if (job_.desired->mode == Mode::create) return create();
    if (job_.desired->mode == Mode::edit) return edit();
    return job_.desired->mode == Mode::patch ? patch() : apply();
  }

  Task<Result<>> resolve() {
    auto resource = co_await client_.discover(job_.api_version, key_.kind, stop_);
    if (!resource) co_return fail(resource.error());
    resource_ = std::move(*resource);
    if (resource_.namespaced && key_.ns.empty()) co_return fail("it needs a namespace; set toNamespace");
    co_return Result<>();
  }

  std::string object_path(const std::string& subresource = "") const {
    return resource_.path(key_.ns, key_.name, subresource);
  }
  static std::string as_agent() { return std::string("?fieldManager=") + marks::field_manager; }

  kube::Call patch_call(const char* content_type, const Json& body, const std::string& subresource = "") const {
    return {"PATCH", object_path(subresource) + as_agent(), dump(body), content_type};
  }

  kube::Call apply_call(const char* precondition = nullptr, const std::string& value = "") const {
    Json body = marked(*job_.desired, assignment_.rule_name, assignment_.owner);
    if (precondition != nullptr) body["metadata"][precondition] = value;
    return {"PATCH", object_path() + as_agent() + "&force=true", dump_for_yaml(body), kube::apply_patch};
  }

  std::vector<kube::Call> patches() const {
    std::vector<kube::Call> calls;
    for (const Json& each : reparse(job_.desired->body)) {
      calls.push_back(patch_call(content_type_of(text_at(each, "type")), at(each, "patch")));
    }
    return calls;
  }

  Task<Result<Json>> send(kube::Call call) {
    call.secret = key_.kind == "Secret";
    const bool answers_with_object = call.method != "DELETE";
    auto answer = co_await client_.call(std::move(call), stop_);
    if (answer && answers_with_object && (name_of(*answer) != key_.name || text_at(*answer, "kind") != key_.kind)) {
      co_return fail("the answer is not this object");
    }
    co_return answer;
  }

  Task<Result<Json>> dry_run(kube::Call call) {
    call.path += "&dryRun=All";
    return send(std::move(call));
  }

  // Every write of every rule leaves through here.
  Task<Result<>> write(kube::Call call) {
    const std::string method = call.method;
    call.permitted = assignment_.permitted;
    auto answer = co_await send(std::move(call));
    if (!answer) co_return fail(answer.error());
    assignment_.written(method);
    result_.wrote = true;
    result_.absent = false;
    if (method != "DELETE") result_.object = std::move(*answer);
    co_return Result<>();
  }

  Task<Result<>> read() {
    auto object = co_await send({.path = object_path()});
    result_.absent = !object && object.error().fault == Fault::not_found;
    if (!object && !result_.absent) co_return fail(object.error());
    if (object) result_.object = std::move(*object);
    co_return Result<>();
  }

  // A dry run tells a canonical form from drift.
  Task<Result<bool>> is_already_right() {
    if (satisfies(result_.object, *job_.desired)) co_return true;
    const auto after = co_await dry_run(apply_call());
    co_return after.map([&](const Json& object) { return content_digest(object) == content_digest(result_.object); });
  }

  // Apply removes a dropped field only if no other manager holds it, and an adopted object has such managers.
  Task<Result<>> take_sole_ownership() {
    const auto managers =
        plan::sole_ownership(result_.object, key_.side == Side::hub || job_.desired->mode == Mode::replace);
    if (!managers) co_return Result<>();
    const Json version = at(result_.object, "metadata", "resourceVersion");
    const Json patch = {{"metadata", {{"managedFields", *managers}, {"resourceVersion", version}}}};
    co_return co_await write(patch_call(kube::merge_patch, patch));
  }

  Task<Result<>> apply() {
    if (!job_.read_first) {
      co_return co_await write(job_.live ? apply_call("uid", job_.live->uid)
                                         : apply_call("resourceVersion", only_if_absent));
    }
    if (const auto found = co_await read(); !found) co_return found;
    if (result_.absent) co_return co_await write(apply_call("resourceVersion", only_if_absent));

    const DesiredObject& desired = *job_.desired;
    const LiveObject live =
        plan::summarise(key_.side, result_.object, assignment_.owner, job_.live ? &*job_.live : nullptr);
    if (desired.mode == Mode::create_only) co_return Result<>();
    if (!live.owned && !desired.adopt) co_return fail(std::string(plan::not_ours));
    if (live.terminating) co_return fail("its deletion waits for the finalizer " + live.finalizers);
    if (live.owned && live.applied == desired.digest) {
      const auto right = co_await is_already_right();
      if (!right || *right) co_return right.map([](bool) {});
    }
    if (const auto taken = co_await take_sole_ownership(); !taken) co_return taken;
    co_return co_await write(apply_call("uid", live.uid));
  }

  Task<Result<>> delete_if(const char* field, std::string value) {
    Json options = {{"apiVersion", "v1"}, {"kind", "DeleteOptions"}, {"propagationPolicy", "Background"}};
    options["preconditions"]["uid"] = job_.live->uid;
    options["preconditions"][field] = std::move(value);
    kube::Call call{"DELETE", object_path(), dump(options)};
    const auto deleted = co_await write(std::move(call));
    result_.absent = !deleted && deleted.error().fault == Fault::not_found;
    co_return result_.absent ? Result<>() : deleted;
  }

  // The watch may not have shown yet that an operator removed the marks, to keep the object. So it is deleted only as
  // last seen, or after a read. The second try names no version, as a busy object's would never be current.
  Task<Result<>> prune() {
    const auto deleted = co_await delete_if("resourceVersion", job_.live->version);
    if (deleted || deleted.error().status != 409) co_return deleted;
    if (const auto found = co_await read(); !found || result_.absent) co_return found;
    const LiveObject live = plan::summarise(key_.side, result_.object, assignment_.owner);
    if (live.uid != job_.live->uid || !live.owned || live.keep || live.rule != job_.live->rule) co_return Result<>();
    result_.object = nullptr;
    co_return co_await delete_if("uid", live.uid);
  }

  Task<Result<>> change_marks(Json patch) {
    patch["metadata"]["uid"] = job_.live->uid;
    return write(patch_call(kube::merge_patch, patch));
  }

  Task<Result<>> create() { return write({"POST", resource_.path(key_.ns) + as_agent(), job_.desired->body}); }

  // Others may write to the object faster than its version can be learnt. So after a conflict the edit is sent again,
  // on the condition that only the fields which it changes are as they were.
  Task<Result<>> edit() {
    const DesiredObject& desired = *job_.desired;
    Json patch = reparse(desired.body);
    patch["metadata"]["resourceVersion"] = desired.version;
    const auto written = co_await write(patch_call(kube::merge_patch, patch, desired.subresource));
    if (written || written.error().status != 409) co_return written;
    const auto guarded =
        co_await write(patch_call(kube::json_patch, reparse(desired.guarded_body), desired.subresource));
    co_return !guarded && guarded.error().status == 422 ? written : guarded;
  }

  Task<Result<>> patch() {
    if (const auto found = co_await read(); !found) co_return found;
    if (result_.absent) co_return fail("the object to patch does not exist");
    if (content_digest(result_.object) == job_.patched) co_return Result<>();
    for (const kube::Call& call : patches()) {
      const auto after = co_await dry_run(call);
      // A JSON patch that removes a field fails the second time, and that is the state that it asked for.
      if (!after && after.error().status == 422 && job_.patched != Digest{}) continue;
      if (!after) co_return fail(after.error());
      if (content_digest(*after) == content_digest(result_.object)) continue;
      if (const auto written = co_await write(call); !written) co_return written;
    }
    co_return Result<>();
  }

  kube::Client& client_;
  const Assignment assignment_;
  const Job& job_;
  const Key& key_;
  Stop stop_;
  kube::Resource resource_;
  JobResult result_;
};

}  // namespace

Task<JobResult> carry_out(kube::Client& client, Assignment assignment, Stop stop) {
  Applier applier(client, std::move(assignment), std::move(stop));
  co_return co_await applier.run();
}

Task<Result<Preview>> preview(kube::Client& client, Assignment assignment, Stop stop) {
  Applier applier(client, std::move(assignment), std::move(stop));
  co_return co_await applier.preview();
}

}  // namespace hubtether::engine
