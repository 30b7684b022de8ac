#include <gmock/gmock.h>

#include "fake_inputs.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Publish : public testing::Test {
 protected:
  const HubAccess hub_a{.endpoint = "https://a.test:6443", .ca = "ca-a", .token = "token-a"};
  const HubAccess hub_b{.endpoint = "https://b.test:6443", .ca = "ca-b", .token = "token-b"};
  FakeInputs world;
  std::vector<PublishOptions> options{{"ops", "hub", {{"Deployment", "operator"}}}};

  Publish() {
    world.the_access = hub_a;
    add_workload("Deployment", "operator");
  }

  void add_workload(const std::string& kind, const std::string& name) {
    world.put(Side::worker, {{"apiVersion", "apps/v1"},
                             {"kind", kind},
                             {"metadata", {{"namespace", "ops"}, {"name", name}}},
                             {"spec", {{"template", {{"metadata", {{"annotations", {{"theirs", "kept"}}}}}}}}}});
  }

  // Replaces the whole Secret, annotations and all.
  void store_secret(const std::map<std::string, std::string>& plain) {
    Json object = {{"apiVersion", "v1"}, {"kind", "Secret"}, {"metadata", {{"namespace", "ops"}, {"name", "hub"}}}};
    for (const auto& [key, value] : plain) object["data"][key] = base64_encode(value);
    world.put(Side::worker, object);
  }

  std::map<std::string, std::string> stored_data() const {
    std::map<std::string, std::string> plain;
    const Json secret = world.get(Side::worker, "Secret", "hub");
    for (const auto& [key, value] : members(at(secret, "data"))) plain[key] = base64_decode(text(value)).value();
    return plain;
  }

  static std::map<std::string, std::string> data_for(const HubAccess& hub) {
    return {{"controllerEndpoint", hub.endpoint},
            {"ca.crt", hub.ca},
            {"token", hub.token},
            {"kubeconfig", kubeconfig_for(hub)}};
  }

  // A new rule each time, as after a crash.
  Rendering render() { return world.render(publish("publish", options)); }

  // Carries out one rendering, and returns the names of the objects written.
  std::vector<std::string> step() {
    std::vector<std::string> written;
    for (const Desired& entry : objects_of(render())) {
      world.write(entry);
      written.push_back(entry.key.name);
    }
    return written;
  }

  std::vector<std::string> settle() {
    std::vector<std::string> written;
    for (int round = 0; round < 5; ++round) std::ranges::copy(step(), std::back_inserter(written));
    return written;
  }

  std::vector<std::string> follow(const HubAccess& hub) {
    world.the_access = hub;
    return settle();
  }
};

TEST_F(Publish, CreatesTheSecretInOneWriteAndRestartsNothing) {
  EXPECT_THAT(settle(), ElementsAre("hub"));
  EXPECT_EQ(stored_data(), data_for(hub_a));
}

TEST_F(Publish, AChangeOfHubIsOneWriteOfTheSecretAndOnlyThenARestart) {
  settle();
  world.the_access = hub_b;
  EXPECT_THAT(step(), ElementsAre("hub"));
  EXPECT_EQ(stored_data(), data_for(hub_b));
  EXPECT_THAT(step(), ElementsAre("operator"));
  EXPECT_THAT(step(), IsEmpty());
  const Json workload = world.get(Side::worker, "Deployment", "operator");
  EXPECT_EQ(text_at(workload, "spec", "template", "metadata", "annotations", "theirs"), "kept");
}

TEST_F(Publish, EveryChangeOfHubRestartsEachKindOfWorkloadOnce) {
  options[0].restart = {{"DaemonSet", "agent"}, {"Deployment", "operator"}, {"StatefulSet", "store"}};
  add_workload("DaemonSet", "agent");
  add_workload("StatefulSet", "store");
  settle();
  for (const HubAccess& hub : {hub_b, hub_a, hub_b}) {
    EXPECT_THAT(follow(hub), ElementsAre("hub", "agent", "operator", "store"));
  }
}

TEST_F(Publish, GoingBackBeforeTheRestartStillRestartsForAPodMayHaveReadTheSecretMeanwhile) {
  settle();
  follow(hub_b);
  world.the_access = hub_a;
  step();
  EXPECT_THAT(follow(hub_b), ElementsAre("hub", "operator"));
}

std::string pem(const std::string& body) {
  return "-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----\n";
}

// "operator" mounts only files that the kubelet replaces, as the KubeSlice chart has it. "copier" mounts the
// kubeconfig.
class Rotation : public Publish {
 protected:
  static constexpr const char* files =
      R"({"volumes": [
    {"name": "v", "secret": {"secretName": "hub", "items": [{"key": "token"}, {"key": "ca.crt"}]}}]})";
  HubAccess hub{.endpoint = hub_a.endpoint, .ca = pem("one"), .token = "first"};

  Rotation() {
    options[0].restart.push_back({"Deployment", "copier"});
    add_reader("operator", Json::parse(files));
    add_reader("copier", R"({"volumes": [{"name": "v", "secret": {"secretName": "hub"}}]})"_json);
    follow(hub);
  }

  void add_reader(const std::string& name, const Json& pod) {
    add_workload("Deployment", name);
    Json workload = world.get(Side::worker, "Deployment", name);
    workload["spec"]["template"]["spec"] = pod;
    world.put(Side::worker, workload);
  }

  // For a pod that is `files` with this patch.
  bool restarts_for_a_token(const char* patch) {
    Json pod = Json::parse(files);
    pod.merge_patch(Json::parse(patch));
    add_reader("operator", pod);
    hub.token += "+";
    return std::ranges::count(follow(hub), "operator") > 0;
  }
};

TEST_F(Rotation, ANewCaRestartsEveryReaderAndDroppingTheOldOneDoesNot) {
  hub.ca = pem("one") + pem("two");
  EXPECT_THAT(follow(hub), ElementsAre("hub", "copier", "operator"));
  hub.ca = "# renewed\r\n" + pem("t\r\nwo") + pem("one");
  EXPECT_THAT(follow(hub), ElementsAre("hub"));
  hub.ca = pem("two");
  EXPECT_THAT(follow(hub), ElementsAre("hub"));
  EXPECT_EQ(stored_data(), data_for(hub));
  hub.ca.clear();  // the system's roots
  EXPECT_THAT(follow(hub), ElementsAre("hub", "copier", "operator"));
}

TEST_F(Rotation, ANewTokenOrRouteRestartsOnlyAReaderWithACopy) {
  for (std::string* part : {&hub.token, &hub.proxy_url, &hub.tls_server_name, &hub.token}) {
    *part += "new";
    EXPECT_THAT(follow(hub), ElementsAre("hub", "copier"));
    EXPECT_EQ(stored_data(), data_for(hub));
  }
  EXPECT_THAT(follow(hub_b), ElementsAre("hub", "copier", "operator"));
}

TEST_F(Rotation, AnotherKindOfCredentialRestartsEveryReader) {
  hub = {.endpoint = hub.endpoint, .ca = hub.ca, .certificate = "first", .key = "key"};
  EXPECT_THAT(follow(hub), ElementsAre("hub", "copier", "operator"));
  hub.certificate = "second";
  EXPECT_THAT(follow(hub), ElementsAre("hub", "copier"));
}

TEST_F(Rotation, ATokenAndACaThatSomeoneElsePutBackAreNoRotation) {
  Json secret = world.get(Side::worker, "Secret", "hub");
  secret["data"].update({{"token", base64_encode("the chart's")}, {"ca.crt", base64_encode(pem("old"))}});
  world.put(Side::worker, secret);
  EXPECT_THAT(settle(), ElementsAre("hub"));
}

TEST_F(Rotation, ThePodTemplateShowsWhoHasACopy) {
  for (const char* rereads : {
           R"({"containers": [{"volumeMounts": [{"name": "v"}, {"name": "other", "subPath": "x"}]}]})",
           R"({"containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "hub", "key": "ca.crt"}}}]}]})",
           R"({"containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "other", "key": "token"}}}]}]})",
           R"({"volumes": [{"projected": {"sources": [{"secret": {"name": "hub", "items": [{"key": "token"}]}}]}}]})",
       }) {
    EXPECT_FALSE(restarts_for_a_token(rereads)) << rereads;
  }
  for (const char* copies : {
           R"({"volumes": null})",
           R"({"volumes": [{"secret": {"secretName": "hub", "items": [{"key": "token"}, {"key": "kubeconfig"}]}}]})",
           R"({"containers": [{"volumeMounts": [{"name": "v", "subPath": "token"}]}]})",
           R"({"containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}]}]})",
           R"({"initContainers": [{"envFrom": [{"secretRef": {"name": "hub"}}]}]})",
       }) {
    EXPECT_TRUE(restarts_for_a_token(copies)) << copies;
  }
}

TEST_F(Publish, AnotherSpellingOfTheEndpointIsNoChangeOfHub) {
  settle();
  EXPECT_THAT(follow({.endpoint = "https://A.test:6443/", .ca = "ca-a", .token = "token-a"}), ElementsAre("hub"));
}

TEST_F(Publish, StaleCredentialsGoAndOtherKeysStay) {
  store_secret({{"controllerEndpoint", hub_a.endpoint}, {"token", "old"}, {"clusterName", "worker-1"}});
  follow({.endpoint = hub_a.endpoint, .ca = "ca-a", .certificate = "cert", .key = "key"});
  auto data = stored_data();
  EXPECT_FALSE(data.contains("token"));
  EXPECT_THAT((std::vector{data["tls.crt"], data["tls.key"], data["clusterName"]}),
              ElementsAre("cert", "key", "worker-1"));

  follow(hub_b);
  auto expected = data_for(hub_b);
  expected["clusterName"] = "worker-1";
  EXPECT_EQ(stored_data(), expected);
}

TEST_F(Publish, TakingOverASecretThatNamesThisHubRestartsNothing) {
  for (const char* key : {"controllerEndpoint", "endpoint"}) {
    store_secret({{key, hub_a.endpoint + "/\n"}, {"token", "an older token"}});
    EXPECT_THAT(settle(), ElementsAre("hub")) << key;
  }
}

TEST_F(Publish, TakingOverASecretThatNamesAnotherHubRestarts) {
  store_secret({{"controllerEndpoint", hub_b.endpoint}});
  EXPECT_THAT(settle(), ElementsAre("hub", "operator"));
}

TEST_F(Publish, ASecretWithNoEndpointIsKnownByItsCredential) {
  store_secret({{"token", "token-a\n"}, {"ca.crt", "ca-a"}});
  EXPECT_THAT(settle(), ElementsAre("hub"));
  store_secret({{"token", "token-b"}, {"ca.crt", "ca-a"}});
  EXPECT_THAT(settle(), ElementsAre("hub", "operator"));
}

TEST_F(Publish, DamagedDataIsRepairedWithoutARestart) {
  settle();
  Json secret = world.get(Side::worker, "Secret", "hub");
  secret["data"] = {{"controllerEndpoint", base64_encode(hub_b.endpoint)}};
  world.put(Side::worker, secret);
  EXPECT_THAT(settle(), ElementsAre("hub"));
  EXPECT_EQ(stored_data(), data_for(hub_a));
}

TEST_F(Publish, ADeletedOrReplacedSecretIsRepairedWithoutARestart) {
  settle();
  world.remove(Side::worker, "Secret", "hub");
  EXPECT_THAT(settle(), ElementsAre("hub"));

  follow(hub_b);
  world.the_tenure->after_switch = true;
  world.remove(Side::worker, "Secret", "hub");
  EXPECT_THAT(settle(), ElementsAre("hub"));
  store_secret(data_for(hub_a));
  EXPECT_THAT(settle(), ElementsAre("hub"));
}

TEST_F(Publish, ASecretThatIsDeletedAroundAChangeOfHubDoesNotLoseTheRestart) {
  settle();
  world.remove(Side::worker, "Secret", "hub");
  world.the_tenure->after_switch = true;
  EXPECT_THAT(follow(hub_b), ElementsAre("hub", "operator"));

  world.remove(Side::worker, "Secret", "hub");
  world.the_tenure->after_switch = false;
  EXPECT_THAT(follow(hub_a), ElementsAre("hub", "operator"));
}

TEST_F(Publish, AWorkloadThatReadsTwoSecretsIsRestartedOnceAfterBoth) {
  options.push_back({"ops", "other", {{"Deployment", "operator"}}});
  settle();
  world.the_access = hub_b;
  world.write(objects_of(render()).front());
  EXPECT_THAT(settle(), ElementsAre("other", "operator"));
}

TEST_F(Publish, AMissingWorkloadIsReportedAndHoldsUpNothing) {
  options[0].restart.push_back({"Deployment", "misspelt"});
  settle();
  EXPECT_THAT(errors_of(render()),
              ElementsAre(testing::Pair("Deployment.apps ops/misspelt", HasSubstr("does not exist"))));
  EXPECT_THAT(follow(hub_b), ElementsAre("hub", "operator"));
}

TEST_F(Publish, AWorkloadThatCannotBeReadIsRestartedWhenItCan) {
  settle();
  world.kind_states["Deployment"] = Collection::State::failed;
  EXPECT_THAT(follow(hub_b), ElementsAre("hub"));
  world.kind_states.clear();
  EXPECT_THAT(settle(), ElementsAre("operator"));
}

TEST_F(Publish, NothingIsWrittenWithoutACredentialOrASightOfTheSecret) {
  settle();
  EXPECT_THAT(follow({.endpoint = hub_b.endpoint, .ca = "ca-b"}), IsEmpty());
  EXPECT_THAT(errors_of(render())["Secret ops/hub"], HasSubstr("no credential"));

  world.kind_states["Secret"] = Collection::State::failed;
  EXPECT_THAT(follow(hub_b), IsEmpty());
  EXPECT_THAT(errors_of(render())["Secret ops/hub"], HasSubstr("forbidden"));
}

TEST_F(Publish, ItReadsAndMayChangeOnlyWhatIsNamed) {
  render();
  for (const WatchSpec& source : world.asked) EXPECT_NE(source.name, "") << source.kind;
  for (const Permission& permission : publish("publish", options).permissions) {
    if (!permission.name.empty()) continue;
    EXPECT_THAT(permission.verbs, ElementsAre("create"));
  }
}

TEST(PublishedKubeconfig, HoldsEverythingNeededToReachTheHub) {
  const Json config = Json::parse(kubeconfig_for({.endpoint = "https://a.test/prefix",
                                                  .ca = "ca",
                                                  .certificate = "cert",
                                                  .key = "key",
                                                  .tls_server_name = "api.a.internal",
                                                  .proxy_url = "http://proxy.test:3128"}));
  EXPECT_EQ(config, Json::parse(R"({
    "apiVersion": "v1", "kind": "Config", "current-context": "hub",
    "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "hub"}}],
    "clusters": [{"name": "hub", "cluster": {"server": "https://a.test/prefix", "certificate-authority-data": "Y2E=",
                                             "tls-server-name": "api.a.internal", "proxy-url": "http://proxy.test:3128"}}],
    "users": [{"name": "hub", "user": {"client-certificate-data": "Y2VydA==", "client-key-data": "a2V5"}}]})"));
}

TEST(PublishedKubeconfig, LeavesOutWhatIsNotSet) {
  const Json config = Json::parse(kubeconfig_for({.endpoint = "https://a.test", .token = "t"}));
  EXPECT_EQ(config["clusters"][0]["cluster"], Json({{"server", "https://a.test"}}));
  EXPECT_EQ(config["users"][0]["user"], Json({{"token", "t"}}));
}

}  // namespace
}  // namespace hubtether::rules
