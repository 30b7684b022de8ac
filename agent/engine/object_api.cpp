#include "object_api.h"

#include "hubtether/core/guarded_patch.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/kube/list.h"

namespace hubtether::engine {

const std::string as_agent = std::string("?fieldManager=") + marks::field_manager;

Task<Result<>> ObjectApi::resolve() {
  const kube::Lookup lookup{.any_spelling = job().desired && job().desired->mode == rules::Mode::patch};
  auto resource = co_await client_.discover(job().api_version, job().key.kind, stop_, lookup);
  if (!resource) co_return fail(resource.error());
  resource_ = std::move(*resource);
  if (resource_.namespaced && job().key.ns.empty()) co_return fail("it needs a namespace; set toNamespace");
  co_return Result<>();
}

std::string ObjectApi::object_path(const std::string& subresource) const {
  return resource_.path(job().key.ns, job().key.name, subresource);
}

kube::Call ObjectApi::create_call(const Json& object) const {
  return {"POST", resource_.path(job().key.ns) + as_agent, dump(object)};
}

kube::Call ObjectApi::patch_call(const char* content_type, const Json& body, const std::string& subresource) const {
  return {"PATCH", object_path(subresource) + as_agent, body.is_array() ? dump_steps(body) : dump(body), content_type};
}

kube::Call ObjectApi::apply_call(const Json& object) const {
  return {"PATCH", object_path() + as_agent + "&force=true", dump_for_yaml(object), kube::apply_patch};
}

kube::Call ObjectApi::delete_call(const Json& preconditions, bool orphans) const {
  const Json options = {{"apiVersion", "v1"},
                        {"kind", "DeleteOptions"},
                        {"propagationPolicy", orphans ? "Orphan" : "Background"},
                        {"preconditions", preconditions}};
  return {"DELETE", object_path(), dump(options)};
}

Conditional ObjectApi::conditional_call(Json steps) const {
  kube::Call on_fields = patch_call(kube::json_patch, guarded(object(), steps));
  steps.push_back({{"op", "add"}, {"path", "/metadata/resourceVersion"}, {"value", version_of(object())}});
  return {patch_call(kube::json_patch, steps), std::move(on_fields)};
}

bool ObjectApi::has_content_of(const Json& other) const {
  return apply::content_digest(object(), *job().desired) == apply::content_digest(other, *job().desired);
}

Task<Result<Json>> ObjectApi::send(kube::Call call) {
  remarks_ = {};
  call.remarks = &remarks_;
  call.secret = holds_secrets();
  call.impatient = true;  // a job that waited would keep another kind's from starting
  const bool answers_with_object = call.method != "DELETE";
  auto answer = co_await client_.call(std::move(call), stop_);
  if (answer && answers_with_object &&
      (name_of(*answer) != job().key.name || text_at(*answer, "kind") != resource_.kind)) {
    co_return fail("the answer is not this object");
  }
  co_return answer;
}

Task<Result<Json>> ObjectApi::dry_run(kube::Call call) {
  call.path += "&dryRun=All";
  return send(std::move(call));
}

Task<Result<>> ObjectApi::write(kube::Call call) {
  const std::string method = call.method;
  call.permitted = [&] { return assignment_.permitted(method == "DELETE"); };
  auto answer = co_await send(std::move(call));
  if (!answer) co_return fail(answer.error());
  assignment_.written(method);
  result_.wrote = true;
  result_.absent = false;
  result_.object = method != "DELETE" ? std::move(*answer) : Json();
  constexpr const char* withheld = "the server gave a warning, which is withheld as it may quote the Secret";
  for (const std::string& warning : remarks_.warnings)
    result_.warnings.push_back(holds_secrets() ? withheld : shorten(warning, 600));
  co_return Result<>();
}

template <typename Value>
Task<Result<Value>> ObjectApi::try_both(Task<Result<Value>> (ObjectApi::*request)(kube::Call), Conditional call) {
  auto first = co_await (this->*request)(std::move(call.on_version));
  if (first || first.error().status != 409) co_return first;
  auto second = co_await (this->*request)(std::move(call.on_fields));
  // A failed test, unlike an invalid result, comes without causes.
  const bool conflict = !second && second.error().status == 422 && is_blank(at(remarks_.status, "details", "causes"));
  co_return conflict ? std::move(first) : std::move(second);
}

Task<Result<Json>> ObjectApi::dry_run(Conditional call) { return try_both<Json>(&ObjectApi::dry_run, std::move(call)); }

Task<Result<>> ObjectApi::write(Conditional call) { return try_both<void>(&ObjectApi::write, std::move(call)); }

Task<Result<>> ObjectApi::read() {
  auto object = co_await send({.path = object_path()});
  result_.absent = !object && object.error().fault == Fault::not_found;
  if (!object && !result_.absent) co_return fail(object.error());
  result_.object = object ? std::move(*object) : Json();
  co_return Result<>();
}

Task<Result<std::set<std::string>>> ObjectApi::claim_owners() {
  std::set<std::string> owners;
  if (job().key.ns.empty()) co_return owners;
  const auto add = [&](const Json& claim) {
    for (const Json& owner : elements(at(claim, "metadata", "ownerReferences"))) owners.insert(text_at(owner, "uid"));
    return Result<>();
  };
  const kube::Resource claims{"v1", "PersistentVolumeClaim", "persistentvolumeclaims"};
  const kube::Query beside_it{.ns = job().key.ns};
  const kube::ListOptions options{.metadata_only = true};
  const auto listed = co_await kube::list(client_, claims, beside_it, add, stop_, options);
  if (!listed) co_return fail("listing the volume claims that it may own", listed.error());
  co_return owners;
}

Task<Result<>> ObjectApi::catch_up_with(const Json& dry_run_result) {
  if (version_of(dry_run_result) == version_of(object())) co_return Result<>();
  const Json before = object();
  if (const auto found = co_await read(); !found) co_return found;
  if (!result_.absent && has_content_of(before)) co_return Result<>();
  co_return fail(Error{.message = "it was changed while it was being checked", .status = 409});
}

plan::JobResult ObjectApi::finish(Result<> outcome) {
  if (!outcome && outcome.error().fault == Fault::not_served) client_.forget(resource_);
  if (!outcome && outcome.error().status == 429) result_.pause = client_.pause_left({.path = object_path()});
  result_.outcome = std::move(outcome);
  return std::move(result_);
}

}  // namespace hubtether::engine
