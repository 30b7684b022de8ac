// The kubeslice rule, against two clusters in memory. Expected objects are as an API server stores the stock worker's.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fake_inputs.h"
#include "hubtether/core/marks.h"
#include "hubtether/rules/catalog.h"

namespace hubtether::rules {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

// FakeInputs has no set-based selectors. Only the list of pods uses one, and the rule sorts those out again itself.
class KubeSliceInputs : public FakeInputs {
 public:
  const Collection& select(const WatchSpec& source, const Selection& selection) override {
    WatchSpec plain = source;
    if (source.kind == "Pod") plain.label_selector.clear();
    return FakeInputs::select(plain, selection);
  }
};

class KubeSlice : public testing::Test {
 protected:
  static constexpr const char* slice_finalizer = "controller.kubeslice.io/hubSpokeSlice-finalizer";

  KubeSlice() {
    world.the_tenure = Inputs::Term{.since = world.the_time};
    add(Side::hub, "controller.kubeslice.io/v1alpha1", "Cluster", "project", "west", "{}");
  }

  static Json json(std::string_view text) { return Json::parse(text); }

  void add(Side side, const char* api_version, const char* kind, const std::string& ns, const std::string& name,
           std::string_view fields) {
    Json object = {{"apiVersion", api_version}, {"kind", kind}, {"metadata", {{"name", name}, {"uid", name + "-uid"}}}};
    if (!ns.empty()) object["metadata"]["namespace"] = ns;
    object.merge_patch(json(fields));
    world.put(side, object);
  }

  void add_for_west(const char* kind, const std::string& name, std::string_view spec) {
    add(Side::hub, "worker.kubeslice.io/v1alpha1", kind, "project", name,
        R"({"metadata": {"labels": {"worker-cluster": "west"}}, "spec": )" + std::string(spec) + "}");
  }

  void change(Side side, const char* kind, const std::string& name, std::string_view patch) {
    Json object = world.get(side, kind, name);
    ASSERT_FALSE(object.is_null()) << kind << " " << name;
    object.merge_patch(json(patch));
    world.put(side, object);
  }

  void terminate(Side side, const char* kind, const std::string& name, const std::vector<std::string>& finalizers) {
    change(side, kind, name,
           dump({{"metadata", {{"deletionTimestamp", "2026-01-01T00:00:00Z"}, {"finalizers", finalizers}}}}));
  }

  void relocate(Side side, const char* kind, const std::string& name) {
    change(side, kind, name, R"({"metadata": {"annotations": {"hive.openshift.io/relocate": "move/outgoing"}}})");
  }

  Json hub(const char* kind, const std::string& name) const { return world.get(Side::hub, kind, name); }
  Json worker(const char* kind, const std::string& name) const { return world.get(Side::worker, kind, name); }
  Json cluster_status() const { return hub("Cluster", "west")["status"]; }

  Rendering render() {
    world.the_record = hub("Cluster", "west");
    return world.render(rule);
  }

  // Plays the engine until the rule wants nothing more, and returns the writes in order.
  std::vector<std::string> settle() {
    std::vector<std::string> writes;
    while (const std::optional<std::string> write = write_once(render())) {
      writes.push_back(*write);
      if (writes.size() > 100) throw std::logic_error("the rule never comes to rest: " + *write);
    }
    return writes;
  }

  void add_slice() { add_for_west("WorkerSliceConfig", "red-west", R"({"sliceName": "red"})"); }

  void add_gateway() {
    add_for_west("WorkerSliceGateway", "gw", R"({"sliceName": "red", "localGatewayConfig": {"clusterName": "west"}})");
    issue_key(1, "b25l");
  }

  void issue_key(int count, const char* key) {
    add(Side::hub, "v1", "Secret", "project", "gw", dump({{"data", {{"key", key}}}}));
    add(Side::hub, "controller.kubeslice.io/v1alpha1", "VpnKeyRotation", "project", "red",
        dump({{"spec", {{"rotationCount", count}}}}));
  }

  void add_import(const std::string& name = "db-shop-red-west") {
    add_for_west("WorkerServiceImport", name,
                 R"({"sliceName": "red", "serviceName": "db", "serviceNamespace": "shop"})");
  }

  void add_export(std::string_view status) {
    add(Side::worker, "networking.kubeslice.io/v1beta1", "ServiceExport", "shop", "web", R"({"spec": {
      "slice": "red", "aliases": ["web.example"], "selector": {},
      "ports": [{"name": "http", "containerPort": 80, "protocol": "TCP", "servicePort": 8000,
      "serviceProtocol": "HTTP"},
                {"containerPort": 81}]}})");
    change(Side::worker, "ServiceExport", "web", R"({"status": )" + std::string(status) + "}");
  }

  void onboard_shop() {
    add_slice();
    settle();
    change(Side::worker, "Slice", "red", R"({"status": {"applicationNamespaces": ["shop"]}})");
  }

  KubeSliceInputs world;
  Rule rule = kubeslice("slices", "project");

 private:
  // What a terminating source had before, and what it names.
  std::set<Key> leaving(const Rendering& rendering) {
    std::set<Key> keys;
    for (const auto& [name, source] : rendering.sources) {
      if (source.state == SourceResult::State::terminating) keys.insert(applied_[name].begin(), applied_[name].end());
      if (source.state == SourceResult::State::finalizing) keys.insert(source.named.begin(), source.named.end());
    }
    for (const Desired& entry : objects_of(rendering)) {
      if (rendering.sources.at(entry.source).state != SourceResult::State::finalizing) keys.erase(entry.key);
    }
    return keys;
  }

  std::map<std::string, std::set<Key>> applied_;  // by source

  std::optional<std::string> write_once(const Rendering& rendering) {
    std::set<Key> taken;
    for (const Desired& entry : objects_of(rendering)) {
      if (!taken.insert(entry.key).second || is_at_rest(entry.mode)) continue;
      if (!is_owned(entry.mode)) {
        world.write(entry);
        return entry.key.subresource + " " + entry.key.kind + " " + entry.key.name;
      }
      EXPECT_TRUE(rule.may_own(entry.key) && entry.adopt) << entry.key.str();
      Json object = world.get(entry.key.side, entry.key.kind, entry.key.name, entry.key.ns);
      const Json body = json(entry.body);
      if (!object.is_null() && (entry.mode == Mode::create_only || (is_marked(object) && contains(object, body))))
        continue;
      if (object.is_null()) object["metadata"]["uid"] = entry.key.name + "-uid";
      object.merge_patch(body);
      object["metadata"]["labels"][marks::agent_label] = "hubtether";
      world.put(entry.key.side, object);
      applied_[entry.source].insert(entry.key);
      return "apply " + entry.key.kind + " " + entry.key.name;
    }
    for (const Key& key : leaving(rendering)) {
      const Json object = world.get(key.side, key.kind, key.name, key.ns);
      if (!is_marked(object) || is_terminating(object)) continue;
      world.remove(key.side, key.kind, key.name, key.ns);
      return "delete " + key.kind + " " + key.name;
    }
    return std::nullopt;
  }
};

// Slices

TEST_F(KubeSlice, ASliceHasTheHubsLabelsAndItsConfigInStatus) {
  add_for_west("WorkerSliceConfig", "red-west", R"({
    "sliceName": "red", "sliceType": "Application", "sliceSubnet": "10.1.0.0/16", "sliceIpamType": "Local",
    "ipamClusterOctet": 3, "octet": 4, "clusterSubnetCIDR": "10.1.16.0/20",
    "overlayNetworkDeploymentMode": "multi-network",
    "sliceGatewayProvider": {"sliceGatewayServiceType": "LoadBalancer", "sliceGatewayProtocol": "TCP",
    "sliceCaType": "Local"},
    "qosProfileDetails": {"queueType": "HTB", "bandwidthCeilingKbps": 5000, "bandwidthGuaranteedKbps": 2000,
                          "dscpClass": "AF11", "tcType": "BANDWIDTH_CONTROL", "priority": 1},
    "namespaceIsolationProfile": {"isolationEnabled": true, "allowedNamespaces": ["a"], "applicationNamespaces": ["b"]},
    "externalGatewayConfig": {"gatewayType": "envoy", "ingress": {"enabled": true}, "egress": {"enabled": false},
                              "nsIngress": {"enabled": true}, "vpcServiceAccess": {"egress": {"enabled": true}}}})");
  change(Side::hub, "WorkerSliceConfig", "red-west", R"({"metadata": {
    "labels": {"team": "x", "ha.kubeslice.io/synced-from": "hub-a"}, "annotations": {"note": "not copied"}}})");
  settle();

  EXPECT_EQ(body_of(render(), "Slice", "red"), json(R"({
    "apiVersion": "networking.kubeslice.io/v1beta1", "kind": "Slice", "spec": {},
    "metadata": {"namespace": "kubeslice-system", "name": "red", "labels": {"worker-cluster": "west",
    "team": "x"}}})"));
  EXPECT_EQ(worker("Slice", "red")["status"]["sliceConfig"], json(R"({
    "sliceId": "", "sliceDisplayName": "red", "sliceType": "Application", "sliceSubnet": "10.1.0.0/16",
    "sliceIpam": {"sliceIpamType": "Local", "ipamClusterOctet": 3}, "clusterSubnetCIDR": "10.1.16.0/20",
    "sliceGatewayServiceType": "LoadBalancer", "sliceGatewayProtocol": "TCP",
    "sliceOverlayNetworkDeploymentMode": "multi-network",
    "qosProfileDetails": {"queueType": "HTB", "bandwidthCeilingKbps": 5000, "bandwidthGuaranteedKbps": 2000,
                          "dscpClass": "AF11", "tcType": "BANDWIDTH_CONTROL", "priority": 1},
    "namespaceIsolationProfile": {"isolationEnabled": true, "allowedNamespaces": ["a"], "applicationNamespaces": ["b"]},
    "externalGatewayConfig": {"gatewayType": "envoy", "ingress": {"enabled": true}, "egress": {},
                              "nsIngress": {"enabled": true},
                              "vpcServiceAccess": {"ingress": {}, "egress": {"enabled": true}}}})"));
}

TEST_F(KubeSlice, ZeroValuesAreLeftOutAndMissingSectionsGetTheirDefaults) {
  add_for_west("WorkerSliceConfig", "red-west", R"({"sliceName": "red", "qosProfileDetails": {"priority": 0}})");
  settle();
  EXPECT_EQ(worker("Slice", "red")["status"]["sliceConfig"], json(R"({
    "sliceId": "", "sliceDisplayName": "red", "sliceType": "", "sliceIpam": {"sliceIpamType": ""},
    "sliceGatewayServiceType": "NodePort", "sliceGatewayProtocol": "UDP",
    "qosProfileDetails": {"queueType": "HTB"}, "namespaceIsolationProfile": {"isolationEnabled": false},
    "externalGatewayConfig": {"ingress": {}, "egress": {}, "nsIngress": {},
                              "vpcServiceAccess": {"ingress": {}, "egress": {}}}})"));
}

TEST_F(KubeSlice, TheAddressPlanIsKeptOnceSetAndTheRestFollowsTheHub) {
  add_for_west("WorkerSliceConfig", "red-west",
               R"({"sliceName": "red", "sliceType": "Application", "sliceIpamType": "Local",
                   "clusterSubnetCIDR": "10.1.0.0/20", "qosProfileDetails": {"priority": 2}})");
  settle();
  change(Side::hub, "WorkerSliceConfig", "red-west",
         R"({"spec": {"sliceSubnet": "10.1.0.0/16", "ipamClusterOctet": 1}})");
  settle();
  change(Side::hub, "WorkerSliceConfig", "red-west", R"({"spec": {
    "sliceSubnet": "10.2.0.0/16", "ipamClusterOctet": 2, "sliceType": "Other", "sliceIpamType": "Other",
    "clusterSubnetCIDR": "10.2.0.0/20", "qosProfileDetails": null}})");
  settle();

  const Json config = worker("Slice", "red")["status"]["sliceConfig"];
  EXPECT_EQ(config["sliceSubnet"], "10.1.0.0/16");
  EXPECT_EQ(config["sliceType"], "Application");
  EXPECT_EQ(config["sliceIpam"], json(R"({"sliceIpamType": "Local", "ipamClusterOctet": 1})"));
  EXPECT_EQ(config["clusterSubnetCIDR"], "10.2.0.0/20");
  EXPECT_EQ(config["qosProfileDetails"], json(R"({"queueType": "HTB"})"));
}

TEST_F(KubeSlice, TheDataPlanesStatusIsReportedAndNeverWritten) {
  add_slice();
  change(Side::hub, "WorkerSliceConfig", "red-west", R"({"status": {"sliceHealth": {"sliceHealthStatus": "Normal"}}})");
  settle();
  change(Side::worker, "Slice", "red", R"({"status": {"dnsIP": "10.0.0.9", "applicationNamespaces": ["shop"],
    "appPods": [{"podName": "p", "podNamespace": "shop", "podIp": "1", "nsmIp": "2", "nsmInterface": "3",
    "nsmPeerIp": "4"}]}})");

  EXPECT_THAT(settle(), ElementsAre("status WorkerSliceConfig red-west"));
  EXPECT_EQ(hub("WorkerSliceConfig", "red-west")["status"], json(R"({
    "sliceHealth": {"sliceHealthStatus": "Normal"}, "onboardedAppNamespaces": [{"name": "shop"}], "connectedAppPods":
    [{"podName": "p", "podNamespace": "shop", "podIp": "1", "nsmIp": "2", "nsmInterface": "3", "nsmPeerIp": "4"}]})"));

  change(Side::worker, "Slice", "red", R"({"status": {"appPods": null}})");
  change(Side::hub, "WorkerSliceConfig", "red-west", R"({"spec": {"clusterSubnetCIDR": "10.1.0.0/20"}})");
  settle();
  EXPECT_FALSE(hub("WorkerSliceConfig", "red-west")["status"].contains("connectedAppPods"));
  EXPECT_EQ(worker("Slice", "red")["status"]["dnsIP"], "10.0.0.9");
}

TEST_F(KubeSlice, OtherWorkersObjectsArePassedOver) {
  add_slice();
  add_gateway();
  change(Side::hub, "WorkerSliceConfig", "red-west", R"({"metadata": {"labels": {"worker-cluster": "east"}}})");
  change(Side::hub, "WorkerSliceGateway", "gw", R"({"spec": {"localGatewayConfig": {"clusterName": "east"}}})");
  EXPECT_THAT(settle(), ElementsAre("status Cluster west"));
  EXPECT_THAT(errors_of(render()), IsEmpty());
}

// Gateways

TEST_F(KubeSlice, AGatewayComesAfterItsKeyAndBelongsToItsSlice) {
  add_slice();
  add_gateway();
  change(Side::hub, "WorkerSliceGateway", "gw", R"({"spec": {
    "gatewayNumber": 0, "gatewayType": "OpenVPN", "gatewayHostType": "Client", "gatewayConnectivityType": "NodePort",
    "gatewayProtocol": "UDP",
    "localGatewayConfig": {"gatewayName": "gw", "gatewaySubnet": "10.1.1.0/24", "vpnIp": "10.1.255.2",
    "nodePorts": [1]},
    "remoteGatewayConfig": {"gatewayName": "peer", "gatewaySubnet": "10.1.2.0/24", "vpnIp": "10.1.255.1",
      "clusterName": "east", "nodeIps": ["192.0.2.1"], "nodePorts": [30001, 30002],
      "loadBalancerIps": ["192.0.2.9"]}}})");
  EXPECT_THAT(errors_of(render()), IsEmpty()) << "a Slice that is on its way is no failure";
  EXPECT_THAT(settle(), ElementsAre("status Cluster west", "apply Slice red", "status Slice red", "apply Secret gw-1",
                                    "apply SliceGateway gw", "status SliceGateway gw"));

  const Rendering rendering = render();
  EXPECT_EQ(body_of(rendering, "Secret", "gw-1"),
            json(R"({"apiVersion": "v1", "kind": "Secret", "data": {"key": "b25l"},
    "metadata": {"namespace": "kubeslice-system", "name": "gw-1", "labels": {"kubeslice.io/slice-gw": "gw"}}})"));
  EXPECT_EQ(body_of(rendering, "SliceGateway", "gw"), json(R"({
    "apiVersion": "networking.kubeslice.io/v1beta1", "kind": "SliceGateway", "spec": {"sliceName": "red"},
    "metadata": {"namespace": "kubeslice-system", "name": "gw", "labels": {"kubeslice.io/slice": "red"},
      "ownerReferences": [{"apiVersion": "networking.kubeslice.io/v1beta1", "kind": "Slice", "name": "red",
                           "uid": "red-uid", "controller": true, "blockOwnerDeletion": true}]}})"));
  EXPECT_EQ(worker("SliceGateway", "gw")["status"]["config"], json(R"({
    "sliceName": "red", "sliceGatewayName": "0", "sliceGatewayType": "OpenVPN", "sliceGatewayHostType": "Client",
    "sliceGatewayConnectivityType": "NodePort", "sliceGatewayProtocol": "UDP", "sliceGatewayId": "gw",
    "sliceGatewaySubnet": "10.1.1.0/24", "sliceGatewayLocalVpnIp": "10.1.255.2", "sliceGatewayRemoteGatewayId": "peer",
    "sliceGatewayRemoteSubnet": "10.1.2.0/24", "sliceGatewayRemoteVpnIp": "10.1.255.1",
    "sliceGatewayRemoteClusterId": "east", "sliceGatewayRemoteNodeIps": ["192.0.2.1"],
    "sliceGatewayRemoteNodePorts": [30001, 30002], "sliceGatewayServerLBIps": ["192.0.2.9"]})"));
}

TEST_F(KubeSlice, ASpokesGatewayRoutesTheEntireSliceUntilTheTopologyChanges) {
  add_slice();
  add_gateway();
  change(Side::hub, "WorkerSliceGateway", "gw", R"({"spec": {"routeEntireSliceSubnet": true}})");
  settle();
  EXPECT_EQ(worker("SliceGateway", "gw")["status"]["config"]["routeEntireSliceSubnet"], true);
  change(Side::hub, "WorkerSliceGateway", "gw", R"({"spec": {"routeEntireSliceSubnet": false}})");
  settle();
  EXPECT_FALSE(worker("SliceGateway", "gw")["status"]["config"].contains("routeEntireSliceSubnet"));
}

TEST_F(KubeSlice, AGatewayKeepsWhatTheDataPlaneWrote) {
  add_slice();
  add_gateway();
  settle();
  change(Side::worker, "SliceGateway", "gw",
         R"({"status": {"peerIp": "10.1.255.1", "config": {"sliceGatewayIntermediateDeployments": ["gw-0-1"]}}})");
  change(Side::hub, "WorkerSliceGateway", "gw", R"({"spec": {"remoteGatewayConfig": {"nodePorts": [30003]}}})");
  settle();
  EXPECT_EQ(worker("SliceGateway", "gw")["status"], json(R"({"peerIp": "10.1.255.1", "config": {
    "sliceName": "red", "sliceGatewayName": "0", "sliceGatewayRemoteNodePorts": [30003],
    "sliceGatewayIntermediateDeployments": ["gw-0-1"]}})"));
}

TEST_F(KubeSlice, ANewGatewayWaitsForItsKeyAndSaysSo) {
  add_slice();
  add_gateway();
  world.remove(Side::hub, "Secret", "gw");
  settle();
  EXPECT_THAT(errors_of(render()), ElementsAre(Pair("WorkerSliceGateway/gw", HasSubstr("Secret \"gw\""))));
  world.remove(Side::hub, "VpnKeyRotation", "red");
  settle();
  EXPECT_THAT(errors_of(render()), ElementsAre(Pair("WorkerSliceGateway/gw", HasSubstr("VpnKeyRotation \"red\""))));
  EXPECT_EQ(worker("SliceGateway", "gw"), nullptr);
}

TEST_F(KubeSlice, ARunningGatewayAndItsKeyOutliveTheirOtherInputs) {
  add_slice();
  add_gateway();
  settle();
  world.remove(Side::hub, "WorkerSliceConfig", "red-west");
  world.remove(Side::worker, "Slice", "red");
  world.remove(Side::hub, "VpnKeyRotation", "red");
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_NE(entry_for(render(), "SliceGateway", "gw"), nullptr);
  EXPECT_NE(entry_for(render(), "Secret", "gw-1"), nullptr);
}

TEST_F(KubeSlice, ARotationAddsAKeyAndNeverChangesAnEarlierOne) {
  add_slice();
  add_gateway();
  settle();
  issue_key(1, "dHdv");  // the hub replaces its Secret before it counts up
  EXPECT_THAT(settle(), IsEmpty());
  issue_key(2, "dHdv");
  EXPECT_THAT(settle(), ElementsAre("apply Secret gw-2"));
  EXPECT_EQ(body_of(render(), "Secret", "gw-1")["data"]["key"], "b25l");
  EXPECT_EQ(body_of(render(), "Secret", "gw-2")["data"]["key"], "dHdv");

  issue_key(1, "b25l");  // a standby that lags
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_NE(entry_for(render(), "Secret", "gw-2"), nullptr);
}

TEST_F(KubeSlice, AnOldKeyThatTheStockWorkerDeletesStaysDeleted) {
  add_slice();
  add_gateway();
  settle();
  issue_key(2, "dHdv");
  settle();
  EXPECT_EQ(body_of(render(), "Secret", "gw-1")["metadata"]["uid"], "gw-1-uid") << "or drift repair could win the race";
  world.remove(Side::worker, "Secret", "gw-1");
  EXPECT_THAT(settle(), IsEmpty());
}

// Service imports

TEST_F(KubeSlice, AnImportHasPortsInItsSpecAndEndpointsInItsStatus) {
  add_slice();
  add_import();
  change(Side::hub, "WorkerServiceImport", "db-shop-red-west", R"({"spec": {"aliases": ["db.example"],
    "serviceDiscoveryPorts": [{"name": "sql", "port": 5432, "protocol": "TCP", "servicePort": 15432,
    "serviceProtocol": "HTTPS"},
                              {"port": 53, "protocol": "udp"}],
    "serviceDiscoveryEndpoints": [{"podName": "db-0", "nsmIp": "10.1.2.3", "port": 5432, "cluster": "east",
    "dnsName": "d"},
                                  {"cluster": "north"}]}})");
  settle();
  EXPECT_EQ(body_of(render(), "ServiceImport", "db"), json(R"({
    "apiVersion": "networking.kubeslice.io/v1beta1", "kind": "ServiceImport",
    "metadata": {"namespace": "shop", "name": "db", "labels": {"kubeslice.io/slice": "red"}},
    "spec": {"slice": "red", "dnsName": "db.shop.svc.slice.local", "aliases": ["db.example"], "ports": [
      {"name": "sql", "containerPort": 5432, "protocol": "TCP", "servicePort": 15432, "serviceProtocol": "HTTPS"},
      {"containerPort": 53}]}})"));
  EXPECT_EQ(worker("ServiceImport", "db")["status"], json(R"({"endpoints": [
    {"name": "db-0", "ip": "10.1.2.3", "port": 5432, "clusterId": "east", "dnsName": "d"},
    {"ip": "", "port": 0, "clusterId": "north", "dnsName": ""}]})"));

  change(Side::worker, "ServiceImport", "db", R"({"status": {"importStatus": "READY"}})");
  change(Side::hub, "WorkerServiceImport", "db-shop-red-west", R"({"spec": {"serviceDiscoveryEndpoints": null}})");
  settle();
  EXPECT_EQ(worker("ServiceImport", "db")["status"], json(R"({"importStatus": "READY"})"));
}

TEST_F(KubeSlice, AnImportWaitsForItsSlice) {
  add_import();
  settle();
  EXPECT_EQ(worker("ServiceImport", "db"), nullptr);
  EXPECT_THAT(errors_of(render()),
              ElementsAre(Pair("WorkerServiceImport/db-shop-red-west", HasSubstr("Slice \"red\""))));
  add_slice();
  settle();
  EXPECT_EQ(worker("ServiceImport", "db")["spec"]["ports"], Json::array()) << "the schema requires the list";
}

TEST_F(KubeSlice, OnlyTheVpcAccessNamespaceIsCreated) {
  add_slice();
  add_import();
  add_for_west("WorkerServiceImport", "vpc",
               R"({"sliceName": "red", "serviceName": "s3", "serviceNamespace": "red-vpc-access-gw-system"})");
  EXPECT_THAT(settle(), testing::Contains("create Namespace red-vpc-access-gw-system"));
  EXPECT_EQ(worker("Namespace", "shop"), nullptr);
}

TEST_F(KubeSlice, OfTwoSourcesForOneImportTheFirstWritesItsStatusAndEitherMayLeave) {
  add_slice();
  add_import("first");
  add_import("second");
  change(Side::hub, "WorkerServiceImport", "second", R"({"spec": {"serviceDiscoveryEndpoints": [{"podName": "p"}]}})");
  settle();
  EXPECT_FALSE(worker("ServiceImport", "db").contains("status"));

  terminate(Side::hub, "WorkerServiceImport", "first", {"controller.kubeslice.io/hubWorkerServiceImport-finalizer"});
  EXPECT_THAT(settle(), ElementsAre("edit WorkerServiceImport first", "status ServiceImport db"));
}

// Taking over and handing back

TEST_F(KubeSlice, WhatTheStockWorkerWroteIsAdoptedWithOneWrite) {
  add_slice();
  settle();
  change(Side::worker, "Slice", "red", R"({"metadata": {"labels": {"hubtether.io/agent": null}}})");
  EXPECT_THAT(settle(), ElementsAre("apply Slice red"));
}

TEST_F(KubeSlice, TheStockFinalizerGoesAfterTheCleanUpAndNoOtherDoes) {
  add_slice();
  settle();
  terminate(Side::hub, "WorkerSliceConfig", "red-west", {"example.com/before", slice_finalizer, "example.com/after"});
  EXPECT_THAT(settle(), ElementsAre("delete Slice red", "edit WorkerSliceConfig red-west"));
  EXPECT_EQ(hub("WorkerSliceConfig", "red-west")["metadata"]["finalizers"],
            json(R"(["example.com/before", "example.com/after"])"));
}

TEST_F(KubeSlice, TheCleanUpOfAGatewayTakesOverAndDeletesWhatTheStockWorkerLeft) {
  settle();
  add_gateway();
  add(Side::worker, "networking.kubeslice.io/v1beta1", "SliceGateway", "kubeslice-system", "gw", "{}");
  for (const char* name : {"gw-1", "users-own"}) {
    add(Side::worker, "v1", "Secret", "kubeslice-system", name,
        R"({"metadata": {"labels": {"kubeslice.io/slice-gw": "gw"}}})");
  }
  terminate(Side::hub, "WorkerSliceGateway", "gw", {"controller.kubeslice.io/sliceGw-finalizer"});
  EXPECT_THAT(settle(), ElementsAre("apply Secret gw-1", "apply SliceGateway gw", "delete Secret gw-1",
                                    "delete SliceGateway gw", "edit WorkerSliceGateway gw"));
}

TEST_F(KubeSlice, WithoutTheStockFinalizerATerminatingSourceOnlyStopsWantingItsCopy) {
  settle();
  add_slice();
  add(Side::worker, "networking.kubeslice.io/v1beta1", "Slice", "kubeslice-system", "red", "{}");
  terminate(Side::hub, "WorkerSliceConfig", "red-west", {"example.com/other"});
  EXPECT_THAT(settle(), IsEmpty());
  change(Side::worker, "Slice", "red", R"({"metadata": {"labels": {"hubtether.io/agent": "hubtether"}}})");
  const SourceResult result = render().sources.at("WorkerSliceConfig/red-west");
  EXPECT_EQ(result.state, SourceResult::State::terminating) << "the engine prunes or holds, by what its watch saw";
  EXPECT_TRUE(result.objects.empty() && result.named.empty());
}

TEST_F(KubeSlice, TheHubDoesNotWaitForTheDataPlanesOwnFinalizer) {
  add_slice();
  settle();
  terminate(Side::worker, "Slice", "red", {"networking.kubeslice.io/slice-finalizer"});
  terminate(Side::hub, "WorkerSliceConfig", "red-west", {slice_finalizer});
  EXPECT_THAT(settle(), ElementsAre("edit WorkerSliceConfig red-west"));
}

TEST_F(KubeSlice, ARelocatingSourceIsFrozenEvenWhileItTerminates) {
  add_slice();
  add_gateway();
  add_import();
  add_export(R"({"exportStatus": "READY"})");
  settle();
  relocate(Side::hub, "WorkerSliceConfig", "red-west");
  relocate(Side::hub, "WorkerSliceGateway", "gw");
  relocate(Side::hub, "WorkerServiceImport", "db-shop-red-west");
  relocate(Side::worker, "ServiceExport", "web");
  change(Side::hub, "WorkerSliceGateway", "gw", R"({"spec": {"gatewayNumber": 7}})");
  issue_key(2, "dHdv");
  terminate(Side::hub, "WorkerSliceConfig", "red-west", {slice_finalizer});

  const Rendering rendering = render();
  EXPECT_THAT(objects_of(rendering),
              testing::AllOf(testing::SizeIs(5), Each(testing::Field(&Desired::mode, Mode::frozen))));
  for (const auto& [name, source] : rendering.sources) EXPECT_EQ(source.state, SourceResult::State::rendered) << name;
}

// Faults

TEST_F(KubeSlice, AnUnreadableCollectionStopsOnlyItsOwnPart) {
  add_slice();
  add_import();
  world.kind_states = {{"WorkerSliceGateway", Collection::State::failed},
                       {"ServiceExport", Collection::State::not_served}};
  settle();
  EXPECT_NE(worker("ServiceImport", "db"), nullptr);
  EXPECT_EQ(cluster_status()["registrationStatus"], "Registered");
  EXPECT_THAT(errors_of(render()),
              ElementsAre(Pair("ServiceExport/*", HasSubstr("CRD")), Pair("WorkerSliceGateway/*", "forbidden")));
}

TEST_F(KubeSlice, AWorkerThatCannotBeReadIsNotTakenForClean) {
  add_slice();
  add_gateway();
  settle();
  terminate(Side::hub, "WorkerSliceConfig", "red-west", {slice_finalizer});
  terminate(Side::hub, "WorkerSliceGateway", "gw", {"controller.kubeslice.io/sliceGw-finalizer"});
  world.kind_states = {{"Slice", Collection::State::not_served}, {"Secret", Collection::State::failed}};
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_TRUE(errors_of(render()).contains("WorkerSliceConfig/red-west"));
  EXPECT_TRUE(errors_of(render()).contains("WorkerSliceGateway/gw"));
}

TEST_F(KubeSlice, ASourceThatNamesNoObjectFailsAloneAndCanBeDeleted) {
  add_slice();
  add_import();
  add_for_west("WorkerServiceImport", "bad", R"({"sliceName": "red", "serviceName": "db"})");
  settle();
  EXPECT_THAT(errors_of(render()), ElementsAre(Pair("WorkerServiceImport/bad", HasSubstr("not a valid name"))));
  terminate(Side::hub, "WorkerServiceImport", "bad", {"controller.kubeslice.io/hubWorkerServiceImport-finalizer"});
  EXPECT_THAT(settle(), ElementsAre("edit WorkerServiceImport bad"));
  EXPECT_NE(worker("ServiceImport", "db"), nullptr);
}

// Service exports

TEST_F(KubeSlice, AnExportListsItsPodsOnItsFirstPort) {
  add_export(R"({"pods": [{"name": "web-0", "nsmIp": "10.1.1.5", "podIp": "10.9.9.9", "dnsName": "web-0.west"}]})");
  EXPECT_EQ(body_of(render(), "ServiceExportConfig", "web-shop-west"), json(R"({
    "apiVersion": "controller.kubeslice.io/v1alpha1", "kind": "ServiceExportConfig",
    "metadata": {"namespace": "project", "name": "web-shop-west"},
    "spec": {"serviceName": "web", "serviceNamespace": "shop", "sourceCluster": "west", "sliceName": "red",
      "aliases": ["web.example"],
      "serviceDiscoveryPorts": [
        {"name": "http", "port": 80, "protocol": "TCP", "servicePort": 8000, "serviceProtocol": "HTTP"}, {"port": 81}],
      "serviceDiscoveryEndpoints": [
        {"podName": "web-0", "cluster": "west", "nsmIp": "10.1.1.5", "dnsName": "web-0.west", "port": 80}]}})"));
}

TEST_F(KubeSlice, ASourceWithAnAnnotationThatCannotBeReadIsLeftAsItIs) {
  add_slice();
  onboard_shop();
  add_export("{}");
  const char* const misspelt = R"({"metadata": {"annotations": {"hubtether.io/ignore": "spec"}}})";
  change(Side::hub, "WorkerSliceConfig", "red-west", misspelt);
  change(Side::worker, "ServiceExport", "web", misspelt);
  const Rendering rendering = render();
  for (const Desired* entry :
       {entry_for(rendering, "Slice", "red"), entry_for(rendering, "ServiceExportConfig", "web-shop-west")}) {
    ASSERT_NE(entry, nullptr);
    EXPECT_EQ(entry->mode, Mode::paused);
  }
}

TEST_F(KubeSlice, AnExportBehindAnIngressGatewayHasThatOneEndpoint) {
  onboard_shop();
  add_export(
      R"({"ingressGwEnabled": true, "ingressGwPod": {"name": "x", "nsmIp": "10.1.1.9"}, "pods": [{"name": "p"}]})");
  settle();
  EXPECT_EQ(hub("ServiceExportConfig", "web-shop-west")["spec"]["serviceDiscoveryEndpoints"], json(R"([{
    "podName": "web-shop-ingress", "cluster": "west", "nsmIp": "10.1.1.9", "port": 8080,
    "dnsName": "web-ingress.west.shop.svc.slice.local"}])"));
}

TEST_F(KubeSlice, OnlyAnOnboardedNamespaceExportsAndOffboardingWithdrawsNothing) {
  add_slice();
  add_export(R"({"exportStatus": "PENDING", "pods": [{"name": "web-0"}]})");
  settle();
  EXPECT_EQ(hub("ServiceExportConfig", "web-shop-west"), nullptr);
  change(Side::worker, "Slice", "red", R"({"status": {"applicationNamespaces": ["shop"]}})");
  settle();
  EXPECT_NE(hub("ServiceExportConfig", "web-shop-west"), nullptr);

  change(Side::worker, "Slice", "red", R"({"status": {"applicationNamespaces": null}})");
  const Rendering rendering = render();
  const Desired* entry = entry_for(rendering, "ServiceExportConfig", "web-shop-west");
  ASSERT_NE(entry, nullptr);
  EXPECT_EQ(entry->mode, Mode::paused);
}

TEST_F(KubeSlice, AnExportFromOutsideItsSliceIsNeverSentWhateverItsStatus) {
  const auto expect_withheld = [&](const char* situation) {
    for (const char* status : {"null", R"({"exportStatus": "READY"})", R"({"pods": [{"name": "web-0"}]})"}) {
      add_export(status);
      settle();
      EXPECT_EQ(hub("ServiceExportConfig", "web-shop-west"), nullptr) << situation << ": " << status;
    }
  };
  expect_withheld("no Slice");
  add_slice();
  expect_withheld("no namespace onboarded");
  change(Side::worker, "Slice", "red", R"({"status": {"applicationNamespaces": ["other"]}})");
  expect_withheld("another namespace onboarded");
}

TEST_F(KubeSlice, AnExportStaysOnTheSliceThatItsNamespaceIsOn) {
  onboard_shop();
  add_for_west("WorkerSliceConfig", "blue-west", R"({"sliceName": "blue"})");
  add_export(R"({"exportStatus": "READY"})");
  settle();
  change(Side::worker, "ServiceExport", "web", R"({"spec": {"slice": "blue"}})");
  settle();
  EXPECT_EQ(hub("ServiceExportConfig", "web-shop-west")["spec"]["sliceName"], "red");
}

TEST_F(KubeSlice, TheVpcAccessNamespaceExportsWithoutBeingOnboarded) {
  add_slice();
  add(Side::worker, "networking.kubeslice.io/v1beta1", "ServiceExport", "red-vpc-access-gw-system", "db",
      R"({"spec": {"slice": "red"}})");
  settle();
  EXPECT_NE(hub("ServiceExportConfig", "db-red-vpc-access-gw-system-west"), nullptr);
}

TEST_F(KubeSlice, ATerminatingExportIsWithdrawnAndItsFinalizerIsTheDataPlanes) {
  onboard_shop();
  add_export(R"({"exportStatus": "READY"})");
  settle();
  terminate(Side::worker, "ServiceExport", "web", {"networking.kubeslice.io/serviceexport-finalizer"});
  EXPECT_THAT(settle(), ElementsAre("delete ServiceExportConfig web-shop-west"));
}

// The Cluster's status

class KubeSliceCluster : public KubeSlice {
 protected:
  void add_node(const std::string& name, const char* role, const char* internal, const char* external = nullptr) {
    Json addresses =
        Json::array({{{"type", "Hostname"}, {"address", name}}, {{"type", "InternalIP"}, {"address", internal}}});
    if (external) addresses.push_back({{"type", "ExternalIP"}, {"address", external}});
    add(Side::worker, "v1", "Node", "", name,
        dump({{"metadata", {{"labels", {{"kubeslice.io/node-type", role}}}}}, {"status", {{"addresses", addresses}}}}));
  }

  void add_pod(const std::string& ns, const std::string& app) {
    add(Side::worker, "v1", "Pod", ns, app,
        dump({{"metadata", {{"labels", {{"app", app}, {"kubeslice.io/pod-type", "netop"}}}}},
              {"status", {{"phase", "Running"}}}}));
  }

  void install_nsm() {
    add(Side::worker, "apps/v1", "DaemonSet", "kubeslice-system", "nsmgr",
        R"({"metadata": {"labels": {"app": "nsmgr"}}})");
  }

  void configure_nsm(const char* yaml) {
    add(Side::worker, "v1", "ConfigMap", "kubeslice-system", "nsm-config",
        dump({{"data", {{"excluded_prefixes_output.yaml", yaml}}}}));
  }

  // Each as "type status reason".
  std::vector<std::string> conditions() const {
    std::vector<std::string> found;
    const Json status = cluster_status();
    for (const Json& each : elements(at(status, "conditions"))) {
      found.push_back(text_at(each, "type") + " " + text_at(each, "status") + " " + text_at(each, "reason"));
    }
    return found;
  }
};

TEST_F(KubeSliceCluster, ABareWorkerIsRegisteredAndHealthy) {
  EXPECT_THAT(settle(), ElementsAre("status Cluster west"));
  EXPECT_THAT(errors_of(render()), IsEmpty());
  EXPECT_THAT(conditions(), ElementsAre("ControllerConnected True Connected",
                                        "ControllerEndpointSynced Unknown EndpointNotConfigured"));
  Json status = cluster_status();
  status.erase("conditions");
  EXPECT_EQ(status, json(R"({"registrationStatus": "Registered", "networkPresent": false,
    "clusterHealth": {"clusterHealthStatus": "Normal", "lastUpdated": "2027-01-15T08:00:00Z"}})"));
}

TEST_F(KubeSliceCluster, TheClaimAndOtherConditionsSurviveAndASwitchIsReported) {
  change(Side::hub, "Cluster", "west",
         R"({"status": {"secretName": "s", "activeController": {"activeIdentity": "hub-b"},
    "conditions": [{"type": "Theirs", "status": "False", "reason": "Why"}]}})");
  world.the_tenure->after_switch = true;
  const Json patch = body_of(render(), "Cluster", "west")["status"];
  EXPECT_FALSE(patch.contains("activeController") || patch.contains("secretName")) << patch;
  settle();
  EXPECT_THAT(conditions(), ElementsAre("Theirs False Why", "ControllerConnected True ReconnectedAfterFailover",
                                        "ControllerEndpointSynced True EndpointUpToDate"));
}

TEST_F(KubeSliceCluster, TheHeartbeatIsTheOnlyWriteOfAnIdleAgent) {
  add_slice();
  add_gateway();
  add_import();
  settle();
  world.the_time = world.the_time + 119s;
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_EQ(render().again_after, 1s);

  world.the_time = world.the_time + 1s;
  EXPECT_EQ(body_of(render(), "Cluster", "west"),
            json(R"({"status": {"clusterHealth": {"lastUpdated": "2027-01-15T08:02:00Z"}}})"));
  EXPECT_THAT(settle(), ElementsAre("status Cluster west"));
  EXPECT_EQ(render().again_after, 120s);
}

TEST_F(KubeSliceCluster, AHeartbeatFromTheFutureDoesNotSilenceOurs) {
  settle();
  change(Side::hub, "Cluster", "west", R"({"status": {"clusterHealth": {"lastUpdated": "2099-01-01T00:00:00Z"}}})");
  settle();
  EXPECT_EQ(cluster_status()["clusterHealth"]["lastUpdated"], "2027-01-15T08:00:00Z");
}

TEST_F(KubeSliceCluster, WhatAnOlderSchemaOrStockWorkerErasesReturnsOnlyWithTheHeartbeat) {
  settle();
  for (const char* erasure : {R"({"conditions": null})", R"({"conditions": null, "networkPresent": null})",
                              R"({"conditions": null, "activeController": {"activeIdentity": "hub-a"}})",
                              R"({"conditions": [{"type": "Theirs"}]})"}) {
    change(Side::hub, "Cluster", "west", R"({"status": )" + std::string(erasure) + "}");
    EXPECT_THAT(settle(), IsEmpty()) << erasure;
    world.the_time = world.the_time + 120s;
    EXPECT_THAT(settle(), ElementsAre("status Cluster west")) << erasure;
    EXPECT_THAT(conditions(), testing::Contains("ControllerConnected True Connected"));
    EXPECT_EQ(cluster_status()["networkPresent"], false);
  }
}

TEST_F(KubeSliceCluster, AfterARestartErasedConditionsAreWrittenOnce) {
  const auto writes_after_an_erasure = [&] {
    change(Side::hub, "Cluster", "west", R"({"status": {"conditions": null}})");
    return settle().size();
  };
  settle();
  world.the_time = world.the_tenure->since = world.the_time + 10s;
  EXPECT_THAT(settle(), IsEmpty());
  EXPECT_EQ(writes_after_an_erasure(), 1);
  EXPECT_EQ(writes_after_an_erasure(), 0);
  world.the_tenure->since = world.the_time + 1h;
  EXPECT_EQ(writes_after_an_erasure(), 0) << "with a clock that was set back";
}

TEST_F(KubeSliceCluster, AnEqualStandbyDiffersInNothing) {
  add_slice();
  add_gateway();
  add_import();
  settle();
  world.the_tenure.reset();
  change(Side::hub, "Cluster", "west", R"({"status": null})");
  change(Side::hub, "WorkerSliceConfig", "red-west",
         R"({"metadata": {"uid": "other", "labels": {"ha.kubeslice.io/synced-from": "hub-a"}}})");
  EXPECT_THAT(settle(), IsEmpty());
}

TEST_F(KubeSliceCluster, NodeAddressesAreExternalElseInternalAndOfGatewayNodesWhereThereIsANetwork) {
  add_node("a", "gateway", "10.0.0.1");
  add_node("b", "gateway", "10.0.0.2");
  add_node("c", "compute", "10.0.0.3", "192.0.2.3");
  settle();
  EXPECT_EQ(cluster_status()["nodeIPs"], json(R"(["192.0.2.3"])"));
  install_nsm();
  settle();
  EXPECT_EQ(cluster_status()["nodeIPs"], json(R"(["10.0.0.1", "10.0.0.2"])"));

  change(Side::hub, "Cluster", "west", R"({"status": {"nodeIPs": ["10.0.0.2", "10.0.0.1"]}})");
  EXPECT_THAT(settle(), IsEmpty()) << "order is no difference";
  world.remove(Side::worker, "Node", "a");
  world.remove(Side::worker, "Node", "b");
  EXPECT_THAT(settle(), IsEmpty()) << "the last known addresses are better than none";
}

TEST_F(KubeSliceCluster, WithANetworkRegistrationWaitsForTheCniSubnets) {
  install_nsm();
  settle();
  EXPECT_EQ(cluster_status()["networkPresent"], true);
  EXPECT_EQ(cluster_status()["registrationStatus"], "Pending");
  EXPECT_THAT(errors_of(render()), IsEmpty());

  configure_nsm("Prefixes:\n- 192.168.0.0/16\t\n- \"fd00::/48\"  # pods\n");
  settle();
  EXPECT_EQ(cluster_status()["cniSubnet"], json(R"(["192.168.0.0/16", "fd00::/48"])"));
  EXPECT_EQ(cluster_status()["registrationStatus"], "Registered");

  for (const char* unusable : {"", "text", "Prefixes: [", "Prefixes: []", "Prefixes: {a: b}", "Prefixes: [[a]]"}) {
    configure_nsm(unusable);
    EXPECT_THAT(settle(), IsEmpty()) << unusable;
  }
  world.remove(Side::worker, "DaemonSet", "nsmgr");
  settle();
  EXPECT_FALSE(cluster_status().contains("cniSubnet"));
}

TEST_F(KubeSliceCluster, HealthListsEachComponentOfTheNetwork) {
  install_nsm();
  configure_nsm("Prefixes: [10.96.0.0/12]");
  add_node("a", "gateway", "10.0.0.1");
  for (const char* app : {"nsmgr", "forwarder-kernel", "app_net_op"}) add_pod("kubeslice-system", app);
  for (const char* app : {"spire-agent", "spire-server"}) add_pod("spire", app);
  add_pod("kubeslice-nsm-webhook-system", "kubeslice-nsm-webhook");
  settle();
  EXPECT_EQ(cluster_status()["clusterHealth"]["clusterHealthStatus"], "Normal") << "Istio is optional";

  change(Side::worker, "Pod", "nsmgr", R"({"status": {"phase": "Pending"}})");
  change(Side::worker, "Pod", "app_net_op",
         R"({"status": {"containerStatuses": [{"state": {"terminated": {"exitCode": 1}}}]}})");
  world.remove(Side::worker, "Pod", "spire-agent");
  add_pod("elsewhere", "spire-agent");
  world.the_time = world.the_time + 5s;
  settle();
  EXPECT_EQ(cluster_status()["clusterHealth"], json(R"({
    "clusterHealthStatus": "Warning", "lastUpdated": "2027-01-15T08:00:05Z", "componentStatuses": [
      {"component": "nsmgr", "componentHealthStatus": "Error"},
      {"component": "forwarder", "componentHealthStatus": "Normal"},
      {"component": "admission-webhook", "componentHealthStatus": "Normal"},
      {"component": "netop", "componentHealthStatus": "Error"},
      {"component": "spire-agent", "componentHealthStatus": "Error"},
      {"component": "spire-server", "componentHealthStatus": "Normal"},
      {"component": "node-ips", "componentHealthStatus": "Normal"},
      {"component": "cni-subnets", "componentHealthStatus": "Normal"}]})"));
}

TEST_F(KubeSliceCluster, NamespacesKeepTheirOrderAndSystemOnesAreNotAdded) {
  change(Side::hub, "Cluster", "west",
         R"({"status": {"namespaces": [{"name": "zoo", "sliceName": "old"}, {"name": "gone"}]}})");
  for (const char* name : {"zoo", "default", "kube-system", "kubeslice-system"})
    add(Side::worker, "v1", "Namespace", "", name, "{}");
  add(Side::worker, "v1", "Namespace", "", "shop", R"({"metadata": {"labels": {"kubeslice.io/slice": "red"}}})");
  settle();
  EXPECT_EQ(cluster_status()["namespaces"], json(R"([{"name": "zoo"}, {"name": "shop", "sliceName": "red"}])"));
}

TEST_F(KubeSliceCluster, OtherNamespacesCanBeExcludedInstead) {
  rule = kubeslice("slices", "project", {.excluded_namespaces = {"shop"}});
  for (const char* name : {"default", "shop"}) add(Side::worker, "v1", "Namespace", "", name, "{}");
  settle();
  EXPECT_EQ(cluster_status()["namespaces"], json(R"([{"name": "default"}])"));
}

TEST_F(KubeSliceCluster, WhatCannotBeReadStaysAsReportedAndTheHeartbeatGoesOn) {
  install_nsm();
  configure_nsm("Prefixes: [10.96.0.0/12]");
  add_node("a", "gateway", "10.0.0.1");
  add(Side::worker, "v1", "Namespace", "", "shop", "{}");
  settle();
  for (const char* kind : {"Pod", "Node", "ConfigMap", "Namespace", "DaemonSet"}) {
    world.kind_states[kind] = Collection::State::failed;
    world.the_time = world.the_time + 120s;
    EXPECT_EQ(body_of(render(), "Cluster", "west")["status"],
              (Json{{"clusterHealth", {{"lastUpdated", format_time(world.the_time)}}}}))
        << kind;
  }
}

// Permissions

TEST_F(KubeSliceCluster, EverythingReadIsPermittedAndNoHubSecretIsReadInBulk) {
  add_slice();
  add_gateway();
  install_nsm();
  settle();
  for (const WatchSpec& source : world.asked) {
    const auto allows = [&](const Permission& each) {
      return each.side == source.side && each.api_version == source.api_version && each.kind == source.kind &&
             (each.ns.empty() || each.ns == source.ns) && (each.name.empty() || each.name == source.name) &&
             std::ranges::count(each.verbs, "watch") == 1;
    };
    EXPECT_TRUE(std::ranges::any_of(rule.permissions, allows)) << source.kind;
    if (source.kind != "Secret" || !source.name.empty()) continue;
    EXPECT_EQ(source.side, Side::worker);
    EXPECT_EQ(source.field_selector, "type=Opaque");
  }
}

}  // namespace
}  // namespace hubtether::rules
