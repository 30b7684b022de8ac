#include <gmock/gmock.h>

#include "hubtether/rules/catalog.h"

namespace hubtether::rules {
namespace {

// The copy, without what only says which object it is; null if there is none.
Json mirrored(const std::string& kind, const std::string& json, const std::string& api_version = "v1") {
  Json source = Json::parse(json);
  source.update({{"apiVersion", api_version}, {"kind", kind}});
  source["metadata"]["name"] = "x";
  const SourceResult result = mirror("copy", {api_version, kind}).each->render(source);
  if (result.objects.empty()) return nullptr;
  Json copy = Json::parse(result.objects[0].body);
  copy["metadata"].erase("name");
  if (copy["metadata"].empty()) copy.erase("metadata");
  copy.erase("apiVersion");
  copy.erase("kind");
  return copy;
}

std::string written_by(const std::string& manager, const std::string& spec_fields) {
  return R"("metadata": {"managedFields": [{"manager": ")" + manager + R"(", "fieldsV1": {"f:spec": )" + spec_fields +
         "}}]}";
}

TEST(MirrorLeavesOut, APodsNodeAndItsInjectedToken) {
  EXPECT_EQ(
      mirrored("Pod", R"({"spec": {"nodeName": "hub-1", "serviceAccountName": "web",
    "imagePullSecrets": [{"name": "web-dockercfg-a1b2c"}, {"name": "registry"}], "volumes": [{"name": "kube-api-access-x7k2p"}],
    "containers": [{"name": "c", "volumeMounts": [{"name": "kube-api-access-x7k2p"}]}]}})"),
      R"({"spec": {"serviceAccountName": "web", "imagePullSecrets": [{"name": "registry"}], "containers": [{"name": "c"}]}})"_json);
}

TEST(MirrorLeavesOut, AStorageClassThatNoAuthorChose) {
  const auto chosen = [](const std::string& managers) {
    return mirrored("PersistentVolumeClaim", R"({"spec": {"storageClassName": "gp3"}, )" + managers + "}")
        .contains("spec");
  };
  EXPECT_TRUE(chosen(written_by("kubectl", R"({"f:storageClassName": {}})")));
  EXPECT_FALSE(chosen(written_by("kubectl", R"({"f:resources": {}})")));
  EXPECT_FALSE(chosen(written_by("kube-controller-manager", R"({"f:storageClassName": {}})")));
}

TEST(MirrorLeavesOut, AClaimRefThatNoAuthorWrote) {
  const auto copy = [](const std::string& metadata) {
    return mirrored("PersistentVolume", R"({"spec": {"claimRef": {"name": "data", "uid": "u"}}, )" + metadata + "}");
  };
  EXPECT_EQ(copy(written_by("kubectl", R"({"f:claimRef": {"f:name": {}}})")),
            R"({"spec": {"claimRef": {"name": "data"}}})"_json);
  EXPECT_EQ(copy(written_by("provisioner", R"({"f:claimRef": {"f:name": {}, "f:uid": {}}})")), Json::object());
  EXPECT_EQ(copy(R"("metadata": {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}})"), Json::object());
}

TEST(MirrorLeavesOut, WhatOpenShiftGenerates) {
  EXPECT_EQ(
      mirrored("Namespace", R"({"metadata": {"annotations": {"openshift.io/sa.scc.uid-range": "1000/10", "a": "b"}}})"),
      R"({"metadata": {"annotations": {"a": "b"}}})"_json);
  EXPECT_EQ(mirrored("ServiceAccount", R"({"imagePullSecrets": [{"name": "x-dockercfg-a1b2c"}]})"), Json::object());
  EXPECT_EQ(mirrored("Secret", R"({"type": "kubernetes.io/dockercfg",
    "metadata": {"annotations": {"openshift.io/internal-registry-auth-token.service-account": "x"}}})"),
            Json());
  EXPECT_NE(mirrored("Secret", R"({"type": "kubernetes.io/dockercfg"})"), Json());
}

TEST(MirrorLeavesOut, AggregatedRulesAndInjectedCaBundles) {
  EXPECT_FALSE(mirrored("ClusterRole", R"({"aggregationRule": {"clusterRoleSelectors": [{}]}, "rules": [{}]})",
                        "rbac.authorization.k8s.io/v1")
                   .contains("rules"));
  const auto has_bundle = [](const std::string& annotations) {
    const std::string json = R"({"spec": {"caBundle": "aHVi"}, "metadata": {"annotations": )" + annotations + "}}";
    return mirrored("APIService", json, "apiregistration.k8s.io/v1")["spec"].contains("caBundle");
  };
  EXPECT_FALSE(has_bundle(R"({"cert-manager.io/inject-ca-from": "a/b"})"));
  EXPECT_FALSE(has_bundle(R"({"service.beta.openshift.io/inject-cabundle": "true"})"));
  EXPECT_TRUE(has_bundle("{}"));
}

}  // namespace
}  // namespace hubtether::rules
