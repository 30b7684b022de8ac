"""Hubs and a worker that look like KubeSlice's, for the tests of the kubeslice rule."""

import base64
import functools
import threading

import yaml

from tools import REPOSITORY, lab
from tools.e2e.case import EndToEndTest
from tools.lab import allow, custom_resource_definition

CONTROLLER = "controller.kubeslice.io"
WORKER = "worker.kubeslice.io"
NETWORKING = "networking.kubeslice.io"
SYSTEM = "kubeslice-system"
CLUSTER = "worker-1"
EXAMPLE = REPOSITORY / "config/kubeslice.yaml"

SLICE_FINALIZER = f"{CONTROLLER}/hubSpokeSlice-finalizer"
GATEWAY_FINALIZER = f"{CONTROLLER}/sliceGw-finalizer"
IMPORT_FINALIZER = f"{CONTROLLER}/hubWorkerServiceImport-finalizer"

# Each agent renders every test's exports and pods, which under the sanitizers can take most of the usual patience.
wait_for_value = functools.partial(lab.wait_for_value, timeout=60)
wait_until = functools.partial(lab.wait_until, timeout=60)

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXT = {"type": "string"}


def having(**properties):
    return {**ANYTHING, "properties": properties}


def requiring(**properties):
    return {**having(**properties), "required": list(properties)}


def list_of(items):
    return {"type": "array", "items": items}


def definition(group, kind, schema=None):
    """KubeSlice's own CRD where a copy lies beside the repository, and otherwise a small one."""
    for path in (REPOSITORY.parent / "shared/crds").glob(f"kubeslice-*/{group}_{kind.lower()}s.yaml"):
        return next(filter(None, yaml.safe_load_all(path.read_text())))
    return custom_resource_definition(group, kind, ["v1beta1" if group == NETWORKING else "v1alpha1"], schema=schema)


def cluster_definition_without_ha():
    """Its status has neither a claim nor conditions."""
    status = {"clusterHealth": ANYTHING, "namespaces": list_of(ANYTHING), "networkPresent": {"type": "boolean"}}
    status |= {"registrationStatus": TEXT, "nodeIPs": list_of(TEXT), "cniSubnet": list_of(TEXT)}
    return definition(CONTROLLER, "Cluster", having(status={"type": "object", "properties": status}))


@functools.cache
def install_definitions(fleet):
    """The small CRDs demand and default the fields that the rule must get right, and accept any others."""
    for hub in fleet.hubs:
        hub.install(
            *(definition(CONTROLLER, kind) for kind in ("VpnKeyRotation", "ServiceExportConfig")),
            *(definition(WORKER, f"Worker{kind}") for kind in ("SliceConfig", "SliceGateway", "ServiceImport")),
        )
    slice_config = requiring(sliceId=TEXT, sliceDisplayName=TEXT, sliceType=TEXT)
    ports = list_of(having(serviceProtocol={**TEXT, "default": "HTTP"}))
    endpoints = list_of(requiring(ip=TEXT, clusterId=TEXT, dnsName=TEXT))
    service_import = having(spec=requiring(slice=TEXT, dnsName=TEXT, ports=ports), status=having(endpoints=endpoints))
    fleet.worker.install(
        definition(NETWORKING, "Slice", having(status=having(sliceConfig=slice_config))),
        definition(NETWORKING, "SliceGateway"),
        definition(NETWORKING, "ServiceImport", service_import),
        definition(NETWORKING, "ServiceExport", having(spec=requiring(slice=TEXT, ports=ports))),
    )
    fleet.worker.create_namespace(SYSTEM)


def field(objects, name, *path):
    """The value at a path in an object, or None."""
    value = objects.get(name)
    for key in path:
        value = (value or {}).get(key)
    return value


def wait_for_field(objects, name, *path, value):
    wait_for_value(f"{'.'.join(path)} of {objects.kind} {name}", lambda: field(objects, name, *path), value)


def encoded(key):
    return {"key": base64.b64encode(key.encode()).decode()}


class Project:
    """One hub's objects for one slice. The agent has the role that a KubeSlice hub gives its workers."""

    def __init__(self, hub, slice_name, apps):
        self.hub, self.slice, self.apps = hub, slice_name, apps
        self.slice_config, self.gateway = f"{slice_name}-{CLUSTER}", f"{slice_name}-{CLUSTER}-east"
        self.slices = hub.objects(f"{WORKER}/v1alpha1", "WorkerSliceConfig")
        self.gateways = hub.objects(f"{WORKER}/v1alpha1", "WorkerSliceGateway")
        self.imports = hub.objects(f"{WORKER}/v1alpha1", "WorkerServiceImport")
        self.rotations = hub.objects(f"{CONTROLLER}/v1alpha1", "VpnKeyRotation")
        self.exports = hub.objects(f"{CONTROLLER}/v1alpha1", "ServiceExportConfig")
        self.grant_role()

    def grant_role(self, worker_kinds="workersliceconfigs workerslicegateways workerserviceimports"):
        edit = "get list watch update patch"
        rules = [allow(f"{edit} create delete", "serviceexportconfigs", CONTROLLER), allow(f"{edit} create", "secrets")]
        for group, kinds in ((CONTROLLER, "clusters vpnkeyrotations"), (WORKER, worker_kinds)):
            statuses = " ".join(f"{kind}/status" for kind in kinds.split())
            rules += [allow(edit, kinds, group), allow("get update patch", statuses, group)]
        self.hub.cluster.grant("kubeslice-worker", self.hub.identity.user, rules, self.hub.namespace)

    def put_slice(self, ceiling=1000, **metadata):
        spec = {"sliceName": self.slice, "sliceType": "Application", "sliceSubnet": "10.1.0.0/16"}
        spec |= {"sliceIpamType": "Local", "overlayNetworkDeploymentMode": "single-network"}
        spec["qosProfileDetails"] = {"queueType": "HTB", "bandwidthCeilingKbps": ceiling}
        self._put(self.slices, self.slice_config, spec, metadata)

    def put_gateway(self, port=30001, **metadata):
        spec = {"sliceName": self.slice, "gatewayNumber": 1, "gatewayHostType": "Client", "gatewayType": "OpenVPN"}
        spec |= {"gatewayConnectivityType": "NodePort", "gatewayProtocol": "UDP"}
        spec["localGatewayConfig"] = {"clusterName": CLUSTER, "gatewayName": self.gateway}
        spec["remoteGatewayConfig"] = {"clusterName": "east", "nodePorts": [port]}
        self._put(self.gateways, self.gateway, spec, metadata)

    def issue_key(self, count, key):
        self.hub.secrets.apply(self.gateway, data=encoded(key))
        self.rotations.apply(self.slice, spec={"rotationCount": count})

    def put_import(self, address="10.1.2.3", **metadata):
        spec = {"sliceName": self.slice, "serviceName": "db", "serviceNamespace": self.apps}
        spec["serviceDiscoveryPorts"] = [{"name": "sql", "port": 5432, "protocol": "TCP"}]
        spec["serviceDiscoveryEndpoints"] = [{"podName": "db-0", "cluster": "east", "nsmIp": address, "port": 5432}]
        self._put(self.imports, "db", spec, metadata)

    def put_everything(self, **metadata):
        self.issue_key(1, "one")
        self.put_slice(**metadata)
        self.put_gateway(**metadata)
        self.put_import(**metadata)

    def status(self, *path):
        return field(self.hub.records, CLUSTER, "status", *path)

    def reasons(self):
        return {condition["type"]: condition["reason"] for condition in self.status("conditions") or []}

    def _put(self, objects, name, spec, metadata):
        labels = {"worker-cluster": CLUSTER, **metadata.get("labels", {})}
        objects.apply(name, metadata={**metadata, "labels": labels}, spec=spec)


class KubeSliceTest(EndToEndTest):
    """The rule is the example config's. Tests share kubeslice-system, so each has a slice named after its scenario."""

    # The rule reads every namespace of the worker, and each test leaves some. Under the sanitizers, many such agents
    # at once starve each other until their requests time out.
    runs_first = True
    turns = threading.Semaphore(4)

    @classmethod
    def setUpClass(cls):
        install_definitions(cls.fleet)

    def setUp(self):
        self.enterContext(self.turns)
        super().setUp()
        self.slice = self.scenario.name
        self.project, self.standby = (Project(hub, self.slice, self.worker.namespace) for hub in self.hubs)
        self.gateway = self.project.gateway
        self.export_config = f"web-{self.worker.namespace}-{CLUSTER}"
        self.slices = self.worker.cluster.objects(f"{NETWORKING}/v1beta1", "Slice", SYSTEM)
        self.gateways = self.worker.cluster.objects(f"{NETWORKING}/v1beta1", "SliceGateway", SYSTEM)
        self.keys = self.worker.cluster.objects("v1", "Secret", SYSTEM)
        self.imports = self.worker.objects(f"{NETWORKING}/v1beta1", "ServiceImport")
        self.exports = self.worker.objects(f"{NETWORKING}/v1beta1", "ServiceExport")
        self.config["sync"] = yaml.safe_load(EXAMPLE.read_text())["sync"]
        self.config["prune"] = {"hold": "0s", "maxPercent": 100}  # No safeguard hides a wrong prune.
        self.scenario.make_hub_a_active()

    def onboard(self, *namespaces):
        self.slices.apply(self.slice, spec={})
        self.slices.merge_status(self.slice, applicationNamespaces=namespaces)

    def put_export(self, address="10.1.1.5", onboarded=True):
        """With the status that the data plane would give it and its Slice."""
        if onboarded:
            self.onboard(self.worker.namespace)
        self.exports.apply("web", spec={"slice": self.slice, "selector": {}, "ports": [{"containerPort": 80}]})
        pod = {"name": "web-0", "nsmIp": address, "podIp": "10.9.0.1", "dnsName": "web-0.slice.local"}
        self.exports.merge_status("web", exportStatus="READY", pods=[pod])

    def ceiling(self):
        return field(self.slices, self.slice, "status", "sliceConfig", "qosProfileDetails", "bandwidthCeilingKbps")

    def remote_ports(self):
        return field(self.gateways, self.gateway, "status", "config", "sliceGatewayRemoteNodePorts")

    def imported(self):
        return [endpoint["ip"] for endpoint in field(self.imports, "db", "status", "endpoints") or []]

    def exported(self, project):
        endpoints = field(project.exports, self.export_config, "spec", "serviceDiscoveryEndpoints")
        return [endpoint["nsmIp"] for endpoint in endpoints or []]

    def uids(self):
        """Of the slice, the gateway, its first key and the import."""
        places = (self.slices, self.slice), (self.gateways, self.gateway), (self.keys, f"{self.gateway}-1")
        return [field(objects, name, "metadata", "uid") for objects, name in (*places, (self.imports, "db"))]

    def wait_for_sync(self, ceiling=1000, port=30001, address="10.1.2.3"):
        def synced():
            return self.ceiling(), self.remote_ports(), self.imported()

        wait_for_value("(ceiling, ports, endpoints)", synced, (ceiling, [port], [address]))

    def start_synced(self):
        agent = self.start_agent()
        self.wait_for_sync()
        agent.wait_until_settled(timeout=60)
        return agent
