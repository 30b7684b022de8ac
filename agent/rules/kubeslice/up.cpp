// What a KubeSlice worker tells its hub: its service exports, and the status of its Cluster.
#include <algorithm>
#include <array>

#include "hubtether/core/field_path.h"
#include "hubtether/core/marks.h"
#include "hubtether/core/text.h"
#include "hubtether/core/yaml.h"
#include "kubeslice.h"

namespace hubtether::rules::kubeslice_rule {
namespace {

constexpr int ingress_gateway_port = 8080;
constexpr Duration heartbeat_interval = 120s;

// Service exports

Json export_port(const Json& port) {
  return nonzero({{"name", at(port, "name")},
                  {"port", at(port, "containerPort")},
                  {"protocol", at(port, "protocol")},
                  {"servicePort", at(port, "servicePort")},
                  {"serviceProtocol", at(port, "serviceProtocol")}});
}

Json export_endpoints(const Json& service, const std::string& cluster) {
  const Json& status = at(service, "status");
  if (is_true(at(status, "ingressGwEnabled"))) {
    const std::string& name = name_of(service);
    const std::string& ns = namespace_of(service);
    return Json::array({nonzero({{"podName", name + "-" + ns + "-ingress"},
                                 {"cluster", cluster},
                                 {"nsmIp", at(status, "ingressGwPod", "nsmIp")},
                                 {"dnsName", name + "-ingress." + cluster + "." + ns + ".svc.slice.local"},
                                 {"port", ingress_gateway_port}})});
  }
  const auto& ports = elements(at(service, "spec", "ports"));
  const std::int64_t port = ports.empty() ? 0 : integer(at(ports.front(), "containerPort"));
  return map_list(at(status, "pods"), [&](const Json& pod) {
    return nonzero({{"podName", at(pod, "name")},
                    {"cluster", cluster},
                    {"nsmIp", at(pod, "nsmIp")},
                    {"dnsName", at(pod, "dnsName")},
                    {"port", port}});
  });
}

Json export_config(const RenderContext& context, const Json& service) {
  const Json& spec = at(service, "spec");
  const Json required = {
      {"serviceName", name_of(service)}, {"sourceCluster", context.cluster}, {"sliceName", text_at(spec, "slice")}};
  Json config = object_named(controller_api, "ServiceExportConfig", context.hub_ns,
                             name_of(service) + "-" + namespace_of(service) + "-" + context.cluster);
  config["spec"] = with(required, {{"serviceNamespace", namespace_of(service)},
                                   {"aliases", at(spec, "aliases")},
                                   {"serviceDiscoveryPorts", map_list(at(spec, "ports"), export_port)},
                                   {"serviceDiscoveryEndpoints", export_endpoints(service, context.cluster)}});
  return config;
}

// Only a slice's own namespaces may export to it. The export's status cannot be trusted for this: it stays after
// `spec.slice` changes or the namespace leaves the slice.
bool is_admitted(RenderContext& context, const Json& service) {
  const Json* slice = live_slice(context, text_at(service, "spec", "slice"));
  if (!slice) return false;
  const std::string& ns = namespace_of(service);
  return ns == vpc_access_namespace(name_of(*slice)) ||
         std::ranges::any_of(elements(at(*slice, "status", "applicationNamespaces")),
                             [&](const Json& each) { return text(each) == ns; });
}

void render_export(RenderContext& context, const Json& service) {
  const std::string source = "ServiceExport/" + namespace_of(service) + "/" + name_of(service);
  if (is_terminating(service) && !is_relocating(service)) {
    context.out.sources[source].state = SourceResult::State::terminating;
    return;
  }
  Desired entry = own(Side::hub, export_config(context, service), source);
  entry.adopt = true;
  const auto read = read_annotations(service, entry);
  if (!read) context.out.sources[source].error = read.error().message;
  // An export that is not allowed is not sent. What was sent before stays until the export is deleted.
  if (!read || !is_admitted(context, service)) entry.mode = Mode::paused;
  if (is_relocating(service)) entry.mode = Mode::frozen;
  context.out.add(std::move(entry));
}

// Cluster status. Each of these leaves its field unchanged when its input is not available.

bool has_network(const Json& status) { return is_true(at(status, "networkPresent")); }

// NSM fills it in some time after it starts.
Json excluded_prefixes(const Json& nsm_config) {
  const Json document = parse_yaml(text_at(nsm_config, "data", "excluded_prefixes_output.yaml")).value_or(Json());
  const Json& prefixes = at(document, "Prefixes");
  if (!std::ranges::all_of(elements(prefixes), &Json::is_string)) return Json::array();
  return map_list(prefixes, [](const Json& prefix) { return std::string(trim(text(prefix))); });
}

void report_cni_subnets(RenderContext& context, Json& status) {
  const Collection* configs = context.read({Side::worker, "v1", "ConfigMap", system_ns, "", "nsm-config", {"/data"}});
  const Json* config = configs ? find(*configs, "nsm-config") : nullptr;
  if (!config) return;
  if (Json prefixes = excluded_prefixes(*config); !prefixes.empty()) status["cniSubnet"] = std::move(prefixes);
}

Json node_addresses(const Collection& nodes, std::string_view type) {
  Json found = Json::array();
  for (const Json& node : nodes.objects) {
    for (const Json& address : elements(at(node, "status", "addresses"))) {
      if (text_at(address, "type") == type) found.push_back(text_at(address, "address"));
    }
  }
  return found;
}

void report_node_ips(RenderContext& context, Json& status) {
  const char* selector = has_network(status) ? "kubeslice.io/node-type=gateway" : "";
  const Collection* nodes = context.read({Side::worker, "v1", "Node", "", selector, "", {"/status/addresses"}});
  if (!nodes) return;
  Json addresses = node_addresses(*nodes, "ExternalIP");
  if (addresses.empty()) addresses = node_addresses(*nodes, "InternalIP");
  // The stock worker may list the same addresses in another order, which is no reason to write.
  if (addresses.empty() || std::ranges::is_permutation(elements(addresses), elements(at(status, "nodeIPs")))) return;
  status["nodeIPs"] = std::move(addresses);
}

// Entries keep their places and new ones go last, as with the stock worker.
void report_namespaces(RenderContext& context, const std::vector<std::string>& excluded, Json& status) {
  const Collection* namespaces = context.read(worker_namespaces());
  if (!namespaces) return;
  std::map<std::string, Json> unlisted;
  for (const Json& ns : namespaces->objects) {
    unlisted[name_of(ns)] = nonzero({{"name", name_of(ns)}, {"sliceName", at(ns, "metadata", "labels", slice_label)}});
  }
  Json list = Json::array();
  for (const Json& listed : elements(at(status, "namespaces"))) {
    if (auto entry = unlisted.extract(text_at(listed, "name"))) list.push_back(std::move(entry.mapped()));
  }
  for (auto& [name, entry] : unlisted) {
    if (std::ranges::count(excluded, name) == 0) list.push_back(std::move(entry));
  }
  status = with(std::move(status), {{"namespaces", list}});
}

struct Component {
  const char* name;
  const char* ns;
  const char* app;                    // the label `app` of its pods
  const char* other_label = nullptr;  // one more that they must have
  const char* other_value = nullptr;
  bool optional = false;

  bool runs_in(const Json& pod) const {
    const Json& labels = at(pod, "metadata", "labels");
    return namespace_of(pod) == ns && text_at(labels, "app") == app &&
           (!other_label || text_at(labels, other_label) == other_value);
  }
};

constexpr std::array components{
    Component{"nsmgr", system_ns, "nsmgr"},
    Component{"forwarder", system_ns, "forwarder-kernel"},
    Component{"admission-webhook", "kubeslice-nsm-webhook-system", "kubeslice-nsm-webhook"},
    Component{"netop", system_ns, "app_net_op", "kubeslice.io/pod-type", "netop"},
    Component{"spire-agent", "spire", "spire-agent"},
    Component{"spire-server", "spire", "spire-server"},
    Component{"istiod", "istio-system", "istiod", "istio", "pilot", true},
};

WatchSpec component_pods() {
  std::vector<std::string> apps(components.size());
  std::ranges::transform(components, apps.begin(), &Component::app);
  return {.side = Side::worker,
          .api_version = "v1",
          .kind = "Pod",
          .label_selector = "app in (" + join(apps, ",") + ")",
          .fields = {"/metadata/labels", "/status/phase", "/status/containerStatuses"}};
}

bool is_healthy(const Json& pod) {
  return text_at(pod, "status", "phase") == "Running" &&
         std::ranges::all_of(elements(at(pod, "status", "containerStatuses")), [](const Json& container) {
           return integer(at(container, "state", "terminated", "exitCode")) == 0;
         });
}

// Without a slice network there are no components, and so nothing can be wrong.
void report_health(RenderContext& context, Json& status) {
  Json statuses = Json::array();
  bool all_healthy = true;
  const auto add = [&](const char* name, bool healthy) {
    statuses.push_back({{"component", name}, {"componentHealthStatus", healthy ? "Normal" : "Error"}});
    all_healthy = all_healthy && healthy;
  };
  if (has_network(status)) {
    const Collection* pods = context.read(component_pods());
    if (!pods) return;
    for (const Component& component : components) {
      const auto is_its = [&](const Json& pod) { return component.runs_in(pod); };
      const auto is_its_and_ill = [&](const Json& pod) { return is_its(pod) && !is_healthy(pod); };
      const bool installed = std::ranges::any_of(pods->objects, is_its);
      if (!installed && component.optional) continue;
      add(component.name, installed && std::ranges::none_of(pods->objects, is_its_and_ill));
    }
    add("node-ips",
        !is_blank(at(status, "nodeIPs")) || !is_blank(at(context.inputs.record({"/spec/nodeIPs"}), "spec", "nodeIPs")));
    add("cni-subnets", !is_blank(at(status, "cniSubnet")));
  }
  status["clusterHealth"] =
      with(at(status, "clusterHealth"),
           {{"clusterHealthStatus", all_healthy ? "Normal" : "Warning"}, {"componentStatuses", statuses}});
}

// Whether NSM is installed decides which nodes, subnets and components count.
void report_network(RenderContext& context, Json& status) {
  const Collection* managers =
      context.read({Side::worker, "apps/v1", "DaemonSet", system_ns, "app=nsmgr", "", {"/metadata/labels/app"}});
  if (!managers) return;
  status["networkPresent"] = !managers->objects.empty();
  if (has_network(status)) report_cni_subnets(context, status);
  if (!has_network(status)) status.erase("cniSubnet");
  report_node_ips(context, status);
  report_health(context, status);
  status["registrationStatus"] = has_network(status) && is_blank(at(status, "cniSubnet")) ? "Pending" : "Registered";
}

std::optional<WallTime> last_heartbeat(const Json& status) {
  return parse_time(text_at(status, "clusterHealth", "lastUpdated"));
}

// The next heartbeat is timed from the one stored on the hub, so the agent's own write does not trigger another.
void report_heartbeat(RenderContext& context, const Json& stored, bool early, Json& status) {
  const WallTime now = context.inputs.now();
  const std::optional<WallTime> last = last_heartbeat(stored);
  const Duration age = last ? now - *last : heartbeat_interval;
  // One from far in the future would otherwise silence the heartbeat until then.
  const bool beat = early || std::chrono::abs(age) >= heartbeat_interval ||
                    at(status, "clusterHealth") != at(stored, "clusterHealth");
  if (beat) status["clusterHealth"] = with(at(status, "clusterHealth"), {{"lastUpdated", format_time(now)}});
  context.out.again_after = beat ? heartbeat_interval : heartbeat_interval - age;
}

// A hub that can be written to is connected, so these never say otherwise.
void report_conditions(const Json& record, const Inputs::Term& term, Json& status) {
  const auto set = [&](const char* type, const char* state, const char* reason, const char* message) {
    set_condition(status["conditions"], {{"type", type}, {"status", state}, {"reason", reason}, {"message", message}},
                  term.since);
  };
  if (term.after_switch) {
    set("ControllerConnected", "True", "ReconnectedAfterFailover", "The worker has switched to this hub");
  } else {
    set("ControllerConnected", "True", "Connected", "The worker follows this hub");
  }
  if (!is_blank(at(status, "activeController")) || !at(record, "metadata", "annotations", marks::claim).is_null()) {
    set("ControllerEndpointSynced", "True", "EndpointUpToDate", "The worker has chosen its hub by the claims");
  } else {
    set("ControllerEndpointSynced", "Unknown", "EndpointNotConfigured", "This Cluster names no active controller");
  }
}

// An older CRD prunes these fields, and an older stock worker erases them at each change of the Cluster. Writing only
// to restore them would loop for ever.
Json without_erased(Json status, const Json& stored) {
  if (!stored.contains("networkPresent")) status.erase("networkPresent");
  const auto is_ours = [](const Json& condition) { return text_at(condition, "type") == "ControllerConnected"; };
  if (std::ranges::any_of(elements(at(stored, "conditions")), is_ours)) return status;
  status.erase("conditions");
  if (stored.contains("conditions")) status["conditions"] = stored["conditions"];
  return status;
}

// False after the clock was set back: no write could then give a later heartbeat.
bool heartbeat_predates(const Inputs::Term& term, const Json& stored, WallTime now) {
  const std::optional<WallTime> last = last_heartbeat(stored);
  return last && last->seconds < term.since.seconds && term.since <= now;
}

}  // namespace

void render_exports(RenderContext& context) {
  context.for_each({.side = Side::worker,
                    .api_version = networking_api,
                    .kind = "ServiceExport",
                    .fields = {"/metadata/deletionTimestamp", "/metadata/annotations", "/spec", "/status/pods",
                               "/status/ingressGwEnabled", "/status/ingressGwPod"}},
                   render_export);
}

void render_cluster_status(RenderContext& context, const std::vector<std::string>& excluded_namespaces) {
  const std::optional<Inputs::Term> term = context.inputs.term();
  if (!term) return;  // a standby gets no heartbeat, so one would always show as a difference
  const Json record =
      context.inputs.record({"/status", to_pointer(FieldPath{"metadata", "annotations", marks::claim})});
  const Json& stored = at(record, "status");

  Json status = with(stored, {});
  report_network(context, status);
  report_namespaces(context, excluded_namespaces, status);
  report_conditions(record, *term, status);
  // Erased fields are restored only along with another change, so the first heartbeat on this hub is sent early.
  const bool erased = without_erased(status, stored) != status;
  report_heartbeat(context, stored, erased && heartbeat_predates(*term, stored, context.inputs.now()), status);
  if (without_erased(status, stored) == stored) return;
  context.edit_status(Side::hub, record, std::move(status), "Cluster/" + context.cluster);
}

}  // namespace hubtether::rules::kubeslice_rule
