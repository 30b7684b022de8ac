#include "hubtether/engine/applier.h"

#include "hubtether/core/marks.h"
#include "hubtether/rules/objects.h"

namespace hubtether::engine {
using namespace plan;
namespace {

// No stored object has this version, so an apply that names it creates the object or fails, and never overwrites.
constexpr const char* only_if_absent = "1";

const char* content_type_of(const std::string& patch_type) {
  if (patch_type == "json") return "application/json-patch+json";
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

class Errand {
 public:
  Errand(kube::Client& client, Assignment assignment, Stop stop)
      : client_(client), task_(std::move(assignment)), job_(task_.job), key_(job_.key), stop_(std::move(stop)) {}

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

  Task<Result<Preview>> foresee() {
    auto found = co_await resolve();
    if (found) found = co_await look();
    if (!found && found.error().fault != Fault::not_served) co_return fail(found.error());
    Preview preview{.exists = !result_.object.is_null()};
    if (!preview.exists) co_return preview;
    const DesiredObject& wanted = *job_.wanted;
    if (wanted.mode == Mode::edit) collect_fields(reparse(wanted.body), "", preview.fields);
    std::vector<kube::Call> calls;
    if (wanted.mode == Mode::patch) calls = patches();
    if (wanted.mode == Mode::apply || wanted.mode == Mode::replace) calls = {apply_call()};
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
    if (job_.action == Action::release) return change_marks(unmarking(key_.side));
    if (job_.action == Action::remark) {
      return change_marks(
          {{"metadata", {{"annotations", {{marks::keep, job_.wanted->keep ? Json("true") : Json()}}}}}});
    }
    if (job_.wanted->mode == Mode::create) return create();
    if (job_.wanted->mode == Mode::edit) return edit();
    return job_.wanted->mode == Mode::patch ? patch() : apply();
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
    Json body = marked(*job_.wanted, task_.rule_name, task_.owner);
    if (precondition != nullptr) body["metadata"][precondition] = value;
    return {"PATCH", object_path() + as_agent() + "&force=true", dump_for_yaml(body), kube::apply_patch};
  }

  std::vector<kube::Call> patches() const {
    std::vector<kube::Call> calls;
    for (const Json& each : reparse(job_.wanted->body)) {
      calls.push_back(patch_call(content_type_of(text_at(each, "type")), at(each, "patch")));
    }
    return calls;
  }

  Task<Result<Json>> send(kube::Call call) {
    call.secret = key_.kind == "Secret";
    const bool answers_with_object = call.method != "DELETE";
    auto answer = co_await client_.call(std::move(call), stop_);
    if (answer && answers_with_object &&
        (name_of(*answer) != key_.name || text_at(*answer, "kind") != key_.kind)) {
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
    call.permitted = task_.permitted;
    auto answer = co_await send(std::move(call));
    if (!answer) co_return fail(answer.error());
    task_.written(method);
    result_.wrote = true;
    result_.absent = false;
    if (method != "DELETE") result_.object = std::move(*answer);
    co_return Result<>();
  }

  Task<Result<>> look() {
    auto object = co_await send({.path = object_path()});
    result_.absent = !object && object.error().fault == Fault::not_found;
    if (!object && !result_.absent) co_return fail(object.error());
    if (object) result_.object = std::move(*object);
    co_return Result<>();
  }

  // A dry run tells a canonical form from drift.
  Task<Result<bool>> is_already_right() {
    if (satisfies(result_.object, *job_.wanted)) co_return true;
    const auto after = co_await dry_run(apply_call());
    co_return after.map([&](const Json& object) { return content_digest(object) == content_digest(result_.object); });
  }

  // Apply removes a dropped field only if no other manager holds it, and an adopted object has such managers.
  Task<Result<>> take_sole_ownership() {
    const auto managers = sole_ownership(result_.object, key_.side == Side::hub || job_.wanted->mode == Mode::replace);
    if (!managers) co_return Result<>();
    const Json version = at(result_.object, "metadata", "resourceVersion");
    co_return co_await write(
        patch_call(kube::merge_patch, {{"metadata", {{"managedFields", *managers}, {"resourceVersion", version}}}}));
  }

  Task<Result<>> apply() {
    if (!job_.look_first) {
      co_return co_await write(job_.actual ? apply_call("uid", job_.actual->uid)
                                           : apply_call("resourceVersion", only_if_absent));
    }
    if (const auto looked = co_await look(); !looked) co_return looked;
    if (result_.absent) co_return co_await write(apply_call("resourceVersion", only_if_absent));

    const DesiredObject& wanted = *job_.wanted;
    const LiveObject actual = summarise(key_.side, result_.object, task_.owner);
    const bool ours = actual.owned || (job_.actual && job_.actual->owned && job_.actual->uid == actual.uid &&
                                       actual.rule.empty() && key_.side == Side::worker);
    if (wanted.mode == Mode::create_only) co_return Result<>();
    if (!ours && !wanted.adopt) co_return fail(std::string(not_ours));
    if (actual.terminating) co_return fail("its deletion waits for the finalizer " + actual.finalizers);
    if (actual.owned && actual.applied == wanted.digest) {
      const auto right = co_await is_already_right();
      if (!right || *right) co_return right.map([](bool) {});
    }
    if (const auto taken = co_await take_sole_ownership(); !taken) co_return taken;
    co_return co_await write(apply_call("uid", actual.uid));
  }

  Task<Result<>> prune() {
    const Json options = {{"apiVersion", "v1"},
                          {"kind", "DeleteOptions"},
                          {"propagationPolicy", "Background"},
                          {"preconditions", {{"uid", job_.actual->uid}}}};
    const auto deleted = co_await write({"DELETE", object_path(), dump(options)});
    result_.absent = !deleted && (deleted.error().fault == Fault::not_found || deleted.error().status == 409);
    co_return result_.absent ? Result<>() : deleted;
  }

  Task<Result<>> change_marks(Json patch) {
    patch["metadata"]["uid"] = job_.actual->uid;
    return write(patch_call(kube::merge_patch, patch));
  }

  // After a conflict the watch shows what is there, and the rule renders again.
  static Result<> unless_outdated(Result<> written) {
    return !written && written.error().status == 409 ? Result<>() : written;
  }

  Task<Result<>> create() {
    co_return unless_outdated(co_await write({"POST", resource_.path(key_.ns) + as_agent(), job_.wanted->body}));
  }

  Task<Result<>> edit() {
    Json patch = reparse(job_.wanted->body);
    patch["metadata"]["resourceVersion"] = job_.wanted->version;
    co_return unless_outdated(co_await write(patch_call(kube::merge_patch, patch, job_.wanted->subresource)));
  }

  Task<Result<>> patch() {
    if (const auto looked = co_await look(); !looked) co_return looked;
    if (result_.absent) co_return fail("the object to patch does not exist");
    if (content_digest(result_.object) == job_.settled) co_return Result<>();
    for (const kube::Call& call : patches()) {
      const auto after = co_await dry_run(call);
      // A JSON patch that removes a field fails the second time, and that is the state that it asked for.
      if (!after && after.error().status == 422 && job_.settled != Digest{}) continue;
      if (!after) co_return fail(after.error());
      if (content_digest(*after) == content_digest(result_.object)) continue;
      if (const auto written = co_await write(call); !written) co_return written;
    }
    co_return Result<>();
  }

  kube::Client& client_;
  const Assignment task_;
  const Job& job_;
  const Key& key_;
  Stop stop_;
  kube::Resource resource_;
  JobResult result_;
};

}  // namespace

Task<JobResult> carry_out(kube::Client& client, Assignment assignment, Stop stop) {
  Errand errand(client, std::move(assignment), std::move(stop));
  co_return co_await errand.run();
}

Task<Result<Preview>> preview(kube::Client& client, Assignment assignment, Stop stop) {
  Errand errand(client, std::move(assignment), std::move(stop));
  co_return co_await errand.foresee();
}

}  // namespace hubtether::engine
