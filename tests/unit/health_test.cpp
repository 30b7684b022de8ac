#include "hubtether/apply/health.h"

#include <gmock/gmock.h>

namespace hubtether::apply {
namespace {

TEST(Health, FollowsTheConventionsOfEachKind) {
  struct Case {
    const char *group, *kind, *spec, *status, *reason;
  };
  const std::vector<Case> cases{
      {"apps", "Deployment", R"({"replicas": 2})", R"({"observedGeneration": 1})",
       "its controller has not seen its latest change"},
      {"apps", "Deployment", R"({"replicas": 2})", R"({"updatedReplicas": 2, "availableReplicas": 1})",
       "1 of 2 pods are available"},
      {"apps", "Deployment", R"({"replicas": 1})", R"({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1})",
       "1 old pods have yet to stop"},
      {"apps", "Deployment", R"({"replicas": 1})",
       R"({"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]})",
       "Progressing is False: ProgressDeadlineExceeded"},
      {"apps", "Deployment", R"({"replicas": 0})", "{}", ""},
      {"apps", "StatefulSet", R"({"replicas": 3})", R"({"readyReplicas": 3, "updatedReplicas": 1})",
       "1 of 3 pods are up to date"},
      {"apps", "StatefulSet", R"({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}})",
       R"({"readyReplicas": 3, "updatedReplicas": 1})", ""},
      {"apps", "DaemonSet", "{}", R"({"desiredNumberScheduled": 2, "numberAvailable": 1})",
       "1 of 2 pods are available"},
      {"apps", "DaemonSet", R"({"updateStrategy": {"type": "OnDelete"}})",
       R"({"desiredNumberScheduled": 2, "numberAvailable": 2})", ""},
      {"batch", "Job", "{}", "{}", "it has not started"},
      {"batch", "Job", R"({"suspend": true})", "{}", ""},
      {"batch", "Job", "{}", R"({"startTime": "t"})", ""},
      {"batch", "Job", "{}",
       R"({"conditions": [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]})",
       "Failed is True: BackoffLimitExceeded"},
      {"", "Pod", "{}", R"({"phase": "Pending"})", "its phase is Pending"},
      {"", "Pod", "{}", R"({"phase": "Succeeded", "conditions": [{"type": "Ready", "status": "False"}]})", ""},
      {"example.test", "Gauge", "{}",
       R"({"conditions": [{"type": "Ready", "status": "False", "message": "no sensor"}]})",
       "Ready is False: no sensor"},
      {"example.test", "Gauge", "{}",
       R"({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]})",
       "its controller has not seen its latest change"},
      {"example.test", "Gauge", "{}", R"({"observedGeneration": 1})", "its controller has not seen its latest change"},
      {"example.test", "Gauge", "{}",
       R"({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]})",
       "its controller has not seen its latest change"},
      {"example.test", "Gauge", "{}",
       R"({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 2}]})", ""},
      {"example.test", "Gauge", "{}", R"({"conditions": [{"type": "Reconciling", "status": "True"}]})",
       "Reconciling is True"},
      {"apps", "StatefulSet", R"({"replicas": 1})", R"({"replicas": 2, "readyReplicas": 2, "updatedReplicas": 2})",
       "1 old pods have yet to stop"},
      {"", "PersistentVolumeClaim", "{}", R"({"phase": "Lost"})", "it is not bound; its phase is Lost"},
      {"", "PersistentVolumeClaim", "{}", R"({"phase": "Bound"})", ""},
      {"apiextensions.k8s.io", "CustomResourceDefinition", "{}", "{}", "it is not established yet"},
      {"apiextensions.k8s.io", "CustomResourceDefinition", "{}",
       R"({"conditions": [{"type": "Established", "status": "True"}, {"type": "NamesAccepted", "status": "False"}]})",
       "NamesAccepted is False"},
      {"example.test", "Gauge", "{}", R"({"conditions": 7})", ""}};
  for (const Case& each : cases) {
    Json object = {
        {"metadata", {{"generation", 2}}}, {"spec", Json::parse(each.spec)}, {"status", Json::parse(each.status)}};
    object["status"].emplace("observedGeneration", 2);
    EXPECT_EQ(why_unhealthy({.group = each.group, .kind = each.kind}, object), each.reason) << each.kind << each.status;
  }
}

}  // namespace
}  // namespace hubtether::apply
