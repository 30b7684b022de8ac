#include "hubtether/kube/review.h"

#include "hubtether/core/text.h"

namespace hubtether::kube {

Task<Result<bool>> is_allowed(Client& client, ResourceAttributes asked, Duration timeout, Stop stop, std::string user) {
  const std::string kind = user.empty() ? "SelfSubjectAccessReview" : "SubjectAccessReview";
  Json review = {{"apiVersion", "authorization.k8s.io/v1"}, {"kind", kind}};
  review["spec"]["resourceAttributes"] = {{"namespace", asked.ns},
                                          {"verb", asked.verb},
                                          {"group", asked.group},
                                          {"resource", asked.resource},
                                          {"subresource", asked.subresource},
                                          {"name", asked.name}};
  if (!user.empty()) review["spec"]["user"] = user;
  const std::string path = "/apis/authorization.k8s.io/v1/" + lowercase(kind) + "s";
  const Call call{.method = "POST", .path = path, .body = dump(review), .timeout = timeout};
  const auto answer = co_await client.call(call, std::move(stop));
  co_return answer.map([](const Json& reviewed) { return is_true(at(reviewed, "status", "allowed")); });
}

}  // namespace hubtether::kube
