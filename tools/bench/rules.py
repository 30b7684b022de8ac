"""How the rules differ. Each source has a name and a value, and makes one object on the worker: its copy."""

import json
from abc import ABC, abstractmethod

import yaml

from tools.lab import Hub, Json, Objects, Scenario, allow, custom_resource_definition
from tools.lab.fleet import RECORD_GROUP
from tools.lab.scenario import RECORD_NAME

from . import content
from .wire import Writer

_HIVE = "hive.openshift.io"
_HIVE_INTERNAL = "hiveinternal.openshift.io"
_WORKER = "worker.kubeslice.io"
_NETWORKING = "networking.kubeslice.io"
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # In pure Python, 10,000 bundles take a minute.


class Rule(ABC):
    """Making one prepares the scenario's clusters. By default the copy is a ConfigMap and the record a Cluster."""

    name: str  # As in the config.
    source_kind = ("v1", "ConfigMap")
    copy_kind = ("v1", "ConfigMap")

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.namespace = scenario.worker.namespace

    def options(self) -> Json:
        return {}

    @abstractmethod
    def source(self, name: str, value: str) -> Json:
        ...

    def sources(self, hub: Hub) -> Objects:
        return hub.objects(*self.source_kind)

    def records(self, hub: Hub) -> Objects:
        return hub.records

    def encode_claim(self, writer: Writer, hub: Hub, claim: Json) -> bytes:
        return writer.encode_status(self.records(hub), RECORD_NAME, activeController=claim)

    def copy(self, name: str, value: str) -> Json:
        return content.config_map(name, value)

    def placed_copy(self, name: str, value: str) -> Json:
        manifest = self.copy(name, value)
        manifest["metadata"]["namespace"] = self.namespace
        return manifest

    def value_of(self, copy: Json) -> str | None:
        return content.value_of(copy)

    def encode_creation(self, writer: Writer, copies: Objects, name: str, value: str) -> list[bytes]:
        """The writes that the agent needs for a new copy, in order."""
        return [writer.encode_apply(copies, self.copy(name, value))]

    def encode_change(self, writer: Writer, copies: Objects, name: str, value: str) -> bytes:
        """The write that the agent needs for a new value."""
        return writer.encode_apply(copies, self.copy(name, value))


class Mirror(Rule):
    name = "mirror"

    def options(self) -> Json:
        selector = f"worker={RECORD_NAME}"
        return {"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": selector, "toNamespace": self.namespace}

    def source(self, name: str, value: str) -> Json:
        return self.copy(name, value)


class Bundle(Rule):
    name = "bundle"

    def source(self, name: str, value: str) -> Json:
        files = {"all.yaml": yaml.dump(self.placed_copy(name, value), Dumper=_DUMPER)}
        return _manifest(self.source_kind, name, {"hubtether.io/bundle": "true"}, data=files)


class SyncSets(Rule):
    name = "syncSets"
    source_kind = (f"{_HIVE}/v1", "SyncSet")

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        scenario.config["cluster"]["kind"] = "ClusterDeployment"
        for hub in scenario.hubs:
            hub.cluster.install(
                custom_resource_definition(_HIVE, "ClusterDeployment"),
                custom_resource_definition(_HIVE, "SyncSet"),
                custom_resource_definition(_HIVE, "SelectorSyncSet", namespaced=False),
                custom_resource_definition(_HIVE_INTERNAL, "ClusterSync", ["v1alpha1"]),
            )
            hub.grant(allow("*", "*", _HIVE), allow("*", "*", _HIVE_INTERNAL), cluster_wide=True)
            self.records(hub).apply(RECORD_NAME, metadata={"labels": {"region": "north"}}, spec={"installed": True})

    def source(self, name: str, value: str) -> Json:
        return self.sync_set(name, resources=[self.placed_copy(name, value)])

    def sync_set(self, name: str, **spec: object) -> Json:
        common: Json = {"clusterDeploymentRefs": [{"name": RECORD_NAME}], "resourceApplyMode": "Sync"}
        return _manifest(self.source_kind, name, {}, spec={**common, **spec})

    def records(self, hub: Hub) -> Objects:
        return hub.objects(f"{_HIVE}/v1", "ClusterDeployment")

    def selector_sets(self, hub: Hub) -> Objects:
        return hub.cluster.objects(f"{_HIVE}/v1", "SelectorSyncSet")

    def encode_claim(self, writer: Writer, hub: Hub, claim: Json) -> bytes:
        """A ClusterDeployment has no field for it."""
        annotations = {"hubtether.io/active-controller": json.dumps(claim)}
        return writer.encode_merge(self.records(hub), RECORD_NAME, metadata={"annotations": annotations})


class KubeSlice(Rule):
    """Service imports under one slice. The value is the name of an import's one endpoint, which is in its status."""

    name = "kubeslice"
    source_kind = (f"{_WORKER}/v1alpha1", "WorkerServiceImport")
    copy_kind = (f"{_NETWORKING}/v1beta1", "ServiceImport")
    _export_kind = (f"{_NETWORKING}/v1beta1", "ServiceExport")

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(scenario)
        self._slice = scenario.name
        self._labels = {"worker-cluster": RECORD_NAME}
        hub_kinds = {
            RECORD_GROUP: ["VpnKeyRotation", "ServiceExportConfig"],
            _WORKER: ["WorkerSliceConfig", "WorkerSliceGateway", "WorkerServiceImport"],
        }
        for hub in scenario.hubs:
            for group, kinds in hub_kinds.items():
                hub.cluster.install(*(custom_resource_definition(group, kind, ["v1alpha1"]) for kind in kinds))
                hub.grant(allow("*", "*", group))
            spec = {"sliceName": self._slice, "sliceType": "Application", "sliceSubnet": "10.1.0.0/16"}
            configs = hub.objects(f"{_WORKER}/v1alpha1", "WorkerSliceConfig")
            configs.apply(f"{self._slice}-{RECORD_NAME}", metadata={"labels": self._labels}, spec=spec)
        worker, kinds = scenario.worker.cluster, ["Slice", "SliceGateway", "ServiceImport", "ServiceExport"]
        worker.install(*(custom_resource_definition(_NETWORKING, kind, ["v1beta1"]) for kind in kinds))
        worker.create_namespace("kubeslice-system")
        # The data plane would put the namespace on the slice. Until then nothing is exported from it.
        slices = worker.objects(f"{_NETWORKING}/v1beta1", "Slice", "kubeslice-system")
        slices.apply(self._slice, spec={})
        slices.merge_status(self._slice, applicationNamespaces=[self.namespace])

    def source(self, name: str, value: str) -> Json:
        spec: Json = {"sliceName": self._slice, "serviceName": name, "serviceNamespace": self.namespace}
        spec["serviceDiscoveryPorts"] = [{"name": "http", "port": 80, "protocol": "TCP"}]
        endpoint = {"podName": value, "cluster": "east", "nsmIp": "10.1.2.3", "port": 80, "dnsName": f"{name}.east"}
        spec["serviceDiscoveryEndpoints"] = [endpoint]
        return _manifest(self.source_kind, name, self._labels, spec=spec)

    def copy(self, name: str, value: str) -> Json:
        spec: Json = {"slice": self._slice, "dnsName": f"{name}.{self.namespace}.svc.slice.local"}
        spec["ports"] = [{"name": "http", "containerPort": 80, "protocol": "TCP"}]
        return _manifest(self.copy_kind, name, {"kubeslice.io/slice": self._slice}, spec=spec)

    def value_of(self, copy: Json) -> str | None:
        return next((endpoint["name"] for endpoint in copy.get("status", {}).get("endpoints", [])), None)

    def encode_creation(self, writer: Writer, copies: Objects, name: str, value: str) -> list[bytes]:
        return [*super().encode_creation(writer, copies, name, value), self.encode_change(writer, copies, name, value)]

    def encode_change(self, writer: Writer, copies: Objects, name: str, value: str) -> bytes:
        endpoint = {"name": value, "clusterId": "east", "ip": "10.1.2.3", "port": 80, "dnsName": f"{name}.east"}
        return writer.encode_status(copies, name, endpoints=[endpoint])

    # Exports go the other way: an export on the worker makes a config on the hub.

    def exports(self) -> Objects:
        return self.scenario.worker.objects(*self._export_kind)

    def export(self, name: str) -> Json:
        spec = {"slice": self._slice, "selector": {}, "ports": [{"containerPort": 80}]}
        return _manifest(self._export_kind, name, {}, spec=spec)

    def export_status(self, value: str) -> Json:
        return {"pods": [{"name": value, "nsmIp": "10.1.1.5", "dnsName": f"{value}.slice.local"}]}

    def export_configs(self, hub: Hub) -> Objects:
        return hub.objects(f"{RECORD_GROUP}/v1alpha1", "ServiceExportConfig")

    def exported_value(self, config: Json) -> str | None:
        return next((each["podName"] for each in config["spec"].get("serviceDiscoveryEndpoints", [])), None)


def _manifest(kind: tuple[str, str], name: str, labels: dict[str, str], **fields: object) -> Json:
    return {"apiVersion": kind[0], "kind": kind[1], "metadata": {"name": name, "labels": labels}, **fields}


RULES: list[type[Rule]] = [Mirror, Bundle, SyncSets, KubeSlice]
