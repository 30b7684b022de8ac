// The requests of one job about its one object. It keeps the job's result: the object as last seen, and what was done.
#pragma once

#include "hubtether/engine/applier.h"

namespace hubtether::engine {

class ObjectApi {
 public:
  ObjectApi(kube::Client& client, Assignment assignment, Stop stop)
      : client_(client), assignment_(std::move(assignment)), stop_(std::move(stop)) {}

  // Must succeed before any other request.
  Task<Result<>> resolve();

  kube::Call create_call(const Json& object) const;
  kube::Call patch_call(const char* content_type, const Json& body, const std::string& subresource = "") const;
  kube::Call apply_call(const Json& object) const;
  kube::Call delete_call(const Json& preconditions) const;

  // An object that is not there is no error.
  Task<Result<>> read();
  Task<Result<Json>> dry_run(kube::Call call);
  // Every write of every rule leaves through here.
  Task<Result<>> write(kube::Call call);

  const kube::Remarks& remarks() const { return remarks_; }  // on the latest request
  const Assignment& assignment() const { return assignment_; }
  const plan::Job& job() const { return assignment_.job; }
  const Json& object() const { return result_.object; }
  plan::JobResult& result() { return result_; }
  plan::JobResult finish(Result<> outcome);

 private:
  std::string object_path(const std::string& subresource = "") const;
  bool holds_secrets() const;
  Task<Result<Json>> send(kube::Call call);

  kube::Client& client_;
  const Assignment assignment_;
  Stop stop_;
  kube::Resource resource_;
  kube::Remarks remarks_;
  plan::JobResult result_;
};

}  // namespace hubtether::engine
