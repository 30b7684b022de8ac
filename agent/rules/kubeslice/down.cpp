// KubeSlice's hub objects as worker objects: slices, gateways with their keys, and service imports.
#include <algorithm>

#include "hubtether/core/marks.h"
#include "kubeslice.h"

namespace hubtether::rules::kubeslice_rule {
namespace {

constexpr const char* slice_finalizer = "controller.kubeslice.io/hubSpokeSlice-finalizer";
constexpr const char* gateway_finalizer = "controller.kubeslice.io/sliceGw-finalizer";
constexpr const char* import_finalizer = "controller.kubeslice.io/hubWorkerServiceImport-finalizer";
constexpr const char* gateway_label = "kubeslice.io/slice-gw";

const std::string& slice_name(const Binding& binding) { return text_at(binding.original, "spec", "sliceName"); }

// Slices

Json slice_of(const Json& original) {
  Json slice = object_named(networking_api, "Slice", system_ns, text_at(original, "spec", "sliceName"));
  slice["metadata"] = with(slice["metadata"], {{"labels", at(portable(original), "metadata", "labels")}});
  slice["spec"] = Json::object();
  return slice;
}

constexpr Index by_slice{
    [](const Json& original) { return std::vector{key_of(Side::worker, slice_of(original)).str()}; }};

WatchSpec slice_configs(const RenderContext& context) { return originals(context, "WorkerSliceConfig", &by_slice); }

// Whether the copy has to wait for its Slice. That is a failure only if no Slice is on its way.
bool waits_for_slice(RenderContext& context, const Binding& binding) {
  if (binding.live || binding.frozen() || live_slice(context, slice_name(binding))) return false;
  const Key slice = key_of(Side::worker, object_named(networking_api, "Slice", system_ns, slice_name(binding)));
  if (std::ranges::none_of(context.inputs.read_indexed(slice_configs(context), slice.str()).objects, is_standing))
    context.result(binding).fail("waiting for the Slice \"" + slice_name(binding) + "\"");
  return true;
}

Json external_gateway_config(const Json& config) {
  const auto option = [](const Json& value) { return nonzero({{"enabled", at(value, "enabled")}}); };
  return nonzero({{"gatewayType", at(config, "gatewayType")},
                  {"ingress", option(at(config, "ingress"))},
                  {"egress", option(at(config, "egress"))},
                  {"nsIngress", option(at(config, "nsIngress"))},
                  {"vpcServiceAccess",
                   {{"ingress", option(at(config, "vpcServiceAccess", "ingress"))},
                    {"egress", option(at(config, "vpcServiceAccess", "egress"))}}}});
}

Json slice_config(const Json& spec, Json config) {
  // These fields of a slice are immutable once set.
  if (is_blank(config)) {
    config = {{"sliceId", ""},
              {"sliceDisplayName", text_at(spec, "sliceName")},
              {"sliceType", text_at(spec, "sliceType")},
              {"sliceIpam", {{"sliceIpamType", text_at(spec, "sliceIpamType")}}}};
  }
  if (text_at(config, "sliceSubnet").empty()) config = with(config, {{"sliceSubnet", at(spec, "sliceSubnet")}});
  if (const Json& ipam = at(config, "sliceIpam"); integer(at(ipam, "ipamClusterOctet")) == 0) {
    Json filled = with(ipam, {{"ipamClusterOctet", at(spec, "ipamClusterOctet")}});
    filled["sliceIpamType"] = text_at(ipam, "sliceIpamType");  // the schema requires it
    config = with(config, {{"sliceIpam", filled}});
  }

  // The hub fills in a section's defaults only if the section is there, and the stock worker adds every section.
  const auto or_default = [](const Json& value, const char* fallback) {
    return value.is_null() ? Json(fallback) : value;
  };
  const Json& provider = at(spec, "sliceGatewayProvider");
  const Json& qos = at(spec, "qosProfileDetails");
  const Json& isolation = at(spec, "namespaceIsolationProfile");
  return with(std::move(config),
              {{"clusterSubnetCIDR", at(spec, "clusterSubnetCIDR")},
               {"sliceGatewayServiceType", or_default(at(provider, "sliceGatewayServiceType"), "NodePort")},
               {"sliceGatewayProtocol", or_default(at(provider, "sliceGatewayProtocol"), "UDP")},
               {"sliceOverlayNetworkDeploymentMode", at(spec, "overlayNetworkDeploymentMode")},
               {"qosProfileDetails", nonzero({{"queueType", or_default(at(qos, "queueType"), "HTB")},
                                              {"bandwidthCeilingKbps", at(qos, "bandwidthCeilingKbps")},
                                              {"bandwidthGuaranteedKbps", at(qos, "bandwidthGuaranteedKbps")},
                                              {"dscpClass", at(qos, "dscpClass")},
                                              {"tcType", at(qos, "tcType")},
                                              {"priority", at(qos, "priority")}})},
               // isolationEnabled is stored even when false, because the schema has a default for it.
               {"namespaceIsolationProfile", with({{"isolationEnabled", is_true(at(isolation, "isolationEnabled"))}},
                                                  {{"allowedNamespaces", at(isolation, "allowedNamespaces")},
                                                   {"applicationNamespaces", at(isolation, "applicationNamespaces")}})},
               {"externalGatewayConfig", external_gateway_config(at(spec, "externalGatewayConfig"))}});
}

// What the data plane has put on the slice, in the hub's terms.
Json slice_report(const Json& status) {
  const auto app_pod = [](const Json& pod) {
    Json known = Json::object();
    for (const char* key : {"podName", "podNamespace", "podIp", "nsmIp", "nsmInterface", "nsmPeerIp"}) {
      known[key] = at(pod, key);
    }
    return nonzero(known);
  };
  const auto app_namespace = [](const Json& name) { return nonzero({{"name", name}}); };
  return {{"connectedAppPods", map_list(at(status, "appPods"), app_pod)},
          {"onboardedAppNamespaces", map_list(at(status, "applicationNamespaces"), app_namespace)}};
}

void render_slice(RenderContext& context, const Binding& binding) {
  if (binding.leaving()) return clean_up(context, binding, slice_finalizer);
  want(context, binding, binding.copy);
  if (!binding.may_edit()) return;
  const Json& status = at(*binding.live, "status");
  const Json& spec = at(binding.original, "spec");
  context.edit_copy(binding, "sliceConfig", slice_config(spec, at(status, "sliceConfig")), slice_config(spec, {}));
  context.edit_status(Side::hub, binding.original, with(at(binding.original, "status"), slice_report(status)),
                      binding.source);
}

// Gateways

Json gateway_of(const Json& original, const std::string& cluster) {
  if (text_at(original, "spec", "localGatewayConfig", "clusterName") != cluster) return nullptr;
  const std::string& slice = text_at(original, "spec", "sliceName");
  Json gateway = object_named(networking_api, "SliceGateway", system_ns, name_of(original));
  gateway["metadata"]["labels"][slice_label] = slice;
  gateway["spec"] = nonzero({{"sliceName", slice}});
  return gateway;
}

Json gateway_owners(RenderContext& context, const Binding& binding) {
  const Json* slice = live_slice(context, slice_name(binding));
  if (!slice) return binding.live ? at(*binding.live, "metadata", "ownerReferences") : Json();
  const Json owner = {{"apiVersion", networking_api}, {"kind", "Slice"},    {"name", name_of(*slice)},
                      {"uid", uid_of(*slice)},        {"controller", true}, {"blockOwnerDeletion", true}};
  return Json::array({owner});
}

Json gateway_config(const Json& spec, const Json& config) {
  const Json& local = at(spec, "localGatewayConfig");
  const Json& remote = at(spec, "remoteGatewayConfig");
  return with(config, {{"sliceName", at(spec, "sliceName")},
                       {"sliceGatewayName", std::to_string(integer(at(spec, "gatewayNumber")))},
                       {"sliceGatewayType", at(spec, "gatewayType")},
                       {"sliceGatewayHostType", at(spec, "gatewayHostType")},
                       {"sliceGatewayConnectivityType", at(spec, "gatewayConnectivityType")},
                       {"sliceGatewayProtocol", at(spec, "gatewayProtocol")},
                       {"routeEntireSliceSubnet", at(spec, "routeEntireSliceSubnet")},
                       {"sliceGatewayId", at(local, "gatewayName")},
                       {"sliceGatewaySubnet", at(local, "gatewaySubnet")},
                       {"sliceGatewayLocalVpnIp", at(local, "vpnIp")},
                       {"sliceGatewayRemoteGatewayId", at(remote, "gatewayName")},
                       {"sliceGatewayRemoteSubnet", at(remote, "gatewaySubnet")},
                       {"sliceGatewayRemoteVpnIp", at(remote, "vpnIp")},
                       {"sliceGatewayRemoteNodeIps", at(remote, "nodeIps")},
                       {"sliceGatewayRemoteNodePorts", at(remote, "nodePorts")},
                       {"sliceGatewayRemoteClusterId", at(remote, "clusterName")},
                       {"sliceGatewayServerLBIps", at(remote, "loadBalancerIps")}});
}

constexpr Index by_gateway{[](const Json& secret) {
  const std::string& name = name_of(secret);
  return std::vector{text_at(secret, "metadata", "labels", gateway_label), name.substr(0, name.rfind('-'))};
}};

// Selected by type, which leaves out Helm's large Secrets. A label could have been removed from a key.
WatchSpec worker_secrets() {
  return {.side = Side::worker,
          .api_version = "v1",
          .kind = "Secret",
          .ns = system_ns,
          .field_selector = "type=Opaque",
          .index = &by_gateway};
}

// The worker's Secrets <gateway>-<rotation count>. One that this rule owns is a key even if it has lost its label.
std::vector<const Json*> keys_of(RenderContext& context, const Collection& secrets, const std::string& gateway) {
  std::vector<const Json*> keys;
  for (const Json& secret : secrets.objects) {
    if (!name_of(secret).starts_with(gateway + "-")) continue;
    const bool labelled = text_at(secret, "metadata", "labels", gateway_label) == gateway;
    const bool numbered = parse_unsigned(name_of(secret).substr(gateway.size() + 1)).has_value();
    const bool ours =
        context.inputs.owns(secret) && text_at(secret, "metadata", "annotations", marks::rule) == context.rule;
    if (labelled || (numbered && ours)) keys.push_back(&secret);
  }
  return keys;
}

Json key_secret(const std::string& gateway, const std::string& name, const Json& data) {
  Json secret = object_named("v1", "Secret", system_ns, name);
  secret["metadata"]["labels"][gateway_label] = gateway;
  return with(std::move(secret), {{"data", data}});
}

Result<std::string> current_key_name(RenderContext& context, const Binding& binding) {
  const WatchSpec rotations{Side::hub, controller_api,         "VpnKeyRotation", context.hub_ns, "",
                            "",        {"/spec/rotationCount"}};
  const Json* rotation = context.read_one(rotations, context.hub_ns, slice_name(binding));
  if (!rotation) return fail("waiting for the VpnKeyRotation \"" + slice_name(binding) + "\" on the hub");
  return name_of(binding.original) + "-" + std::to_string(integer(at(*rotation, "spec", "rotationCount")));
}

// A key is copied once and then kept as it is: the hub has only its newest, while gateway pods may run on any.
// The stock worker deletes an old one when it has rolled the pods over. Its name is then older, whatever its data.
Result<> want_keys(RenderContext& context, const Binding& binding, const std::vector<const Json*>& keys) {
  const std::string& gateway = name_of(binding.original);
  const Result<std::string> current = current_key_name(context, binding);
  bool has_current = false;
  for (const Json* key : keys) {
    const bool is_current = current && name_of(*key) == *current;
    Json body = is_current ? key_secret(gateway, *current, at(*key, "data")) : unchanged(*key);
    body["metadata"]["labels"][gateway_label] = gateway;
    want(context, binding, body).intent = Digest::of(name_of(*key));
    has_current = has_current || is_current;
  }
  if (has_current || binding.frozen()) return {};
  if (!current) return fail(current.error());

  const Json* secret =
      context.read_one({Side::hub, "v1", "Secret", context.hub_ns, "", gateway, {"/data"}}, context.hub_ns, gateway);
  if (!secret) return fail("waiting for the Secret \"" + gateway + "\" on the hub");
  const Json key = key_secret(gateway, *current, at(*secret, "data"));
  want(context, binding, key, Mode::create_only).intent = Digest::of(*current);
  return {};
}

void render_gateway(RenderContext& context, const Binding& binding) {
  const Collection* secrets = context.read(worker_secrets(), {Selection::By::index, name_of(binding.original)});
  if (!secrets) return context.result(binding).fail("the worker's Secrets cannot be read");
  const std::vector<const Json*> keys = keys_of(context, *secrets, name_of(binding.original));
  if (binding.leaving()) return clean_up(context, binding, gateway_finalizer, keys);

  if (const Result<> keyed = want_keys(context, binding, keys); !keyed) {
    context.result(binding).fail(keyed.error().message);
    if (!binding.live) return;
  }
  if (waits_for_slice(context, binding)) return;

  Json gateway = binding.copy;
  gateway["metadata"] = with(gateway["metadata"], {{"ownerReferences", gateway_owners(context, binding)}});
  want(context, binding, gateway).wave = 1;  // after its key
  if (!binding.may_edit()) return;
  const Json& spec = at(binding.original, "spec");
  context.edit_copy(binding, "config", gateway_config(spec, at(*binding.live, "status", "config")),
                    gateway_config(spec, {}));
}

// Service imports

Json import_port(const Json& port) {
  const std::string& protocol = text_at(port, "protocol");
  const bool is_known = protocol == "TCP" || protocol == "UDP" || protocol == "SCTP";
  return with({{"containerPort", integer(at(port, "port"))}}, {{"name", at(port, "name")},
                                                               {"protocol", is_known ? protocol : ""},
                                                               {"servicePort", at(port, "servicePort")},
                                                               {"serviceProtocol", at(port, "serviceProtocol")}});
}

Json import_endpoint(const Json& endpoint) {
  const Json required = {{"ip", text_at(endpoint, "nsmIp")},
                         {"port", integer(at(endpoint, "port"))},
                         {"clusterId", text_at(endpoint, "cluster")},
                         {"dnsName", text_at(endpoint, "dnsName")}};
  return with(required, {{"name", at(endpoint, "podName")}});
}

Json import_of(const Json& original) {
  const Json& spec = at(original, "spec");
  const std::string& name = text_at(spec, "serviceName");
  const std::string& ns = text_at(spec, "serviceNamespace");
  const Json required = {{"slice", text_at(spec, "sliceName")},
                         {"dnsName", name + "." + ns + ".svc.slice.local"},
                         {"ports", map_list(at(spec, "serviceDiscoveryPorts"), import_port)}};
  Json service = object_named(networking_api, "ServiceImport", ns, name);
  service["metadata"]["labels"][slice_label] = text_at(spec, "sliceName");
  service["spec"] = with(required, {{"aliases", at(spec, "aliases")}});
  return service;
}

constexpr Index by_import{
    [](const Json& original) { return std::vector{key_of(Side::worker, import_of(original)).str()}; }};

// The data plane creates application namespaces. Nothing else creates this one, and it is never deleted.
void create_vpc_access_namespace(RenderContext& context, const Binding& binding) {
  const std::string& name = namespace_of(binding.copy);
  if (binding.live || binding.frozen() || name != vpc_access_namespace(slice_name(binding))) return;
  const Collection* namespaces = context.read(worker_namespaces(), {Selection::By::name, cache_key("", name)});
  if (!namespaces || find(*namespaces, name)) return;
  context.out.add(create(Side::worker, object_named("v1", "Namespace", "", name), binding.source)).wave = -1;
}

void render_import(RenderContext& context, const Binding& binding) {
  if (binding.leaving()) return clean_up(context, binding, import_finalizer);
  if (waits_for_slice(context, binding)) return;
  create_vpc_access_namespace(context, binding);
  want(context, binding, binding.copy, Mode::replace);  // or adoption would keep aliases that the hub has since dropped
  if (!binding.may_edit()) return;
  const Json endpoints = map_list(at(binding.original, "spec", "serviceDiscoveryEndpoints"), import_endpoint);
  context.edit_copy(binding, "endpoints", endpoints, endpoints);
}

}  // namespace

void render_slices(RenderContext& context) {
  context.read(slice_outlines(), {Selection::By::nothing});  // now, so that both share one list
  for_each_binding(context, slice_configs(context), {Side::worker, networking_api, "Slice", system_ns}, slice_of,
                   render_slice);
}

void render_gateways(RenderContext& context) {
  const WatchSpec gateways{
      Side::worker, networking_api, "SliceGateway", system_ns, "", "", {"/metadata", "/spec", "/status/config"}};
  const auto copy_of = [cluster = context.cluster](const Json& original) { return gateway_of(original, cluster); };
  for_each_binding(context, originals(context, "WorkerSliceGateway"), gateways, copy_of, render_gateway);
}

void render_imports(RenderContext& context) {
  for_each_binding(context, originals(context, "WorkerServiceImport", &by_import),
                   {Side::worker, networking_api, "ServiceImport"}, import_of, render_import);
}

}  // namespace hubtether::rules::kubeslice_rule
