// Kubeconfigs and the stock KubeSlice worker's variables mean here what they mean to client-go and to that worker.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>

#include "hubtether/config/config.h"
#include "hubtether/core/file.h"

namespace hubtether {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Kubeconfig : public testing::Test {
 protected:
  Kubeconfig() { EXPECT_NE(mkdtemp(folder.data()), nullptr); }
  ~Kubeconfig() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, const std::string& text) const {
    EXPECT_TRUE(replace_file(folder + "/" + name, text));
    return folder + "/" + name;
  }

  Result<kube::KubeContext> read(const std::string& user, const std::string& cluster = "") const {
    const std::string text =
        "contexts: [{name: x, context: {cluster: c, user: u}}]\n"
        "clusters: [{name: c, cluster: {server: 'https://a.test', " +
        cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n";
    return kube::read_kubeconfig({.kubeconfig = write("config", text)});
  }

  std::string folder = testing::TempDir() + "hubtether-XXXXXX";
};

TEST_F(Kubeconfig, AnEmptyFieldIsAbsent) {
  const auto context = read(
      "token: t, tokenFile: '', username: '', password: '', as: '', client-certificate: '', client-key: '', "
      "client-certificate-data: '', client-key-data: '', exec: null, auth-provider: null",
      "certificate-authority: ca, certificate-authority-data: '', proxy-url: '', tls-server-name: ''");
  ASSERT_TRUE(context) << context.error().message;
  EXPECT_EQ(context->login, (kube::Login{.ca = {.file = folder + "/ca"}, .token = {.content = "t"}}));
  EXPECT_EQ(context->route, kube::Route{.endpoint = parse_url("https://a.test").value()});
  EXPECT_THAT(read("password: p").error().message, HasSubstr("password: is not supported"));
  EXPECT_THAT(read("as: admin").error().message, HasSubstr("as: impersonation"));
}

TEST_F(Kubeconfig, APluginIsOnlyForAUserWithNoOtherCredential) {
  const std::string plugin = "exec: {apiVersion: v1, command: login}, ";
  for (const char* other : {"token: t", "tokenFile: t", "client-certificate: c, client-key: k"}) {
    EXPECT_FALSE(read(plugin + other).value().login.exec) << other;
  }
  EXPECT_TRUE(read(plugin + "token: '', tokenFile: '', client-certificate: ''").value().login.exec);
}

TEST_F(Kubeconfig, InAListTheFirstFileToSetSomethingWinsAndPathsStartAtTheirOwnFile) {
  const std::string first = write("one/config", R"(
    current-context: ""
    clusters: [{name: c, cluster: {server: "https://first.test", certificate-authority: ca}}])");
  const std::string second = write("two/config", R"(
    current-context: x
    clusters: [{name: c, cluster: {server: "https://second.test", tls-server-name: second}}]
    users: [{name: u, user: {tokenFile: token}}])");
  const std::string third =
      write("three", "{current-context: y, contexts: [{name: x, context: {cluster: c, user: u}}]}");
  const std::string list = ":" + folder + "/missing:" + write("empty", "") + ":" + first + ":" + second + ":" + third;
  const kube::Access access = kube::access_by_kubeconfig_list(list, "").value();
  EXPECT_EQ(access.route, kube::Route{.endpoint = parse_url("https://first.test").value()});
  EXPECT_EQ(kube::read_kubeconfig(access).value().login,
            (kube::Login{.ca = {.file = folder + "/one/ca"}, .token = {.file = folder + "/two/token"}}));
  EXPECT_THAT(kube::access_by_kubeconfig_list(list + ":" + write("bad", "a: ["), "").error().message,
              HasSubstr("/bad:1"));
}

class StockVariables : public Kubeconfig {
 protected:
  using Variables = std::map<std::string, std::string>;

  static Result<config::Config> config_from(Variables variables) {
    variables.insert({{"CLUSTER_NAME", "west"}, {"HUB_PROJECT_NAMESPACE", "p"}, {"HUB_HOST_ENDPOINT", "https://a"}});
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    auto config = config::from_kubeslice_environment();
    for (const auto& [name, value] : variables) unsetenv(name.c_str());
    return config;
  }
};

TEST_F(StockVariables, AnEndpointNeedsNoScheme) {
  const auto hubs =
      config_from({{"HUB_HOST_ENDPOINT", "a.test:6443"}, {"HUB_SECONDARY_HOST_ENDPOINT", "[fd00::1]"}}).value().hubs;
  EXPECT_EQ(hubs.at(0).access.route.endpoint.str(), "https://a.test:6443");
  EXPECT_EQ(hubs.at(1).access.route.endpoint.str(), "https://[fd00::1]");
  EXPECT_EQ(config_from({{"HUB_HOST_ENDPOINT", "http://a.test"}}).error().message,
            "HUB_HOST_ENDPOINT: must start with https://");
}

TEST_F(StockVariables, ExcludedNamespacesReplaceTheDefaultOnes) {
  const auto excluded = [](const Variables& variables) {
    return config_from(variables).value().sync.at(0).kubeslice.excluded_namespaces;
  };
  EXPECT_THAT(excluded({}), testing::Contains("kube-system"));
  EXPECT_THAT(excluded({{"EXCLUDED_NS", "a,,Not A Name,b"}}), ElementsAre("a", "b"));
  EXPECT_THAT(excluded({{"EXCLUDED_NS", ""}}), testing::IsEmpty());
}

TEST_F(StockVariables, AKubeconfigListWithNoFileIsNamed) {
  const auto config = config_from({{"KUBECONFIG", folder + "/a:" + folder + "/b"}});
  EXPECT_THAT(config.value().worker_access().error().message, testing::StartsWith("KUBECONFIG: names no file"));
}

}  // namespace
}  // namespace hubtether
