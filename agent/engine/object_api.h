// The requests of one job about its one object. It keeps the job's result: the object as last seen, and what was done.
#pragma once

#include "hubtether/engine/applier.h"

namespace hubtether::engine {

// One change in two forms. The first names the version that was read. On a busy object that is never current, so after
// a conflict the second is sent, which tests only the fields that it changes.
struct Conditional {
  kube::Call on_version, on_fields;
};

class ObjectApi {
 public:
  ObjectApi(kube::Client& client, Assignment assignment, Stop stop)
      : client_(client), assignment_(std::move(assignment)), stop_(std::move(stop)) {}

  // Must succeed before any other request.
  Task<Result<>> resolve();

  kube::Call create_call(const Json& object) const;
  kube::Call patch_call(const char* content_type, const Json& body, const std::string& subresource = "") const;
  kube::Call apply_call(const Json& object) const;
  kube::Call delete_call(const Json& preconditions, bool orphans = false) const;
  // For a JSON patch that is right only for object() as it is now.
  Conditional conditional_call(Json steps) const;

  // An object that is not there is no error.
  Task<Result<>> read();
  // The uids of whatever owns a volume claim in the object's namespace.
  Task<Result<std::set<std::string>>> claim_owners();
  // Reads again if a dry run has seen a later version. It is a conflict if the content has changed.
  Task<Result<>> catch_up_with(const Json& dry_run_result);
  Task<Result<Json>> dry_run(kube::Call call);
  Task<Result<Json>> dry_run(Conditional call);
  // Every write of every rule leaves through here.
  Task<Result<>> write(kube::Call call);
  Task<Result<>> write(Conditional call);

  const kube::Remarks& remarks() const { return remarks_; }  // on the latest request
  const Assignment& assignment() const { return assignment_; }
  const plan::Job& job() const { return assignment_.job; }
  const Json& object() const { return result_.object; }
  // Whether object() has the same content, as far as this job goes.
  bool has_content_of(const Json& other) const;
  plan::JobResult& result() { return result_; }
  plan::JobResult finish(Result<> outcome);

 private:
  std::string object_path(const std::string& subresource = "") const;
  bool holds_secrets() const {
    return resource_.kind == "Secret" || assignment_.owner.is_secret(job().key, assignment_.rule_name);
  }
  Task<Result<Json>> send(kube::Call call);
  template <typename Value>
  Task<Result<Value>> try_both(Task<Result<Value>> (ObjectApi::*request)(kube::Call), Conditional call);

  kube::Client& client_;
  const Assignment assignment_;
  Stop stop_;
  kube::Resource resource_;
  kube::Remarks remarks_;
  plan::JobResult result_;
};

}  // namespace hubtether::engine
