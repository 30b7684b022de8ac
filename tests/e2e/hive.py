"""Hubs that look like Hive's, for the tests of the syncSets rule."""

import functools
import json

import yaml

from tools import REPOSITORY
from tools.e2e.case import EndToEndTest
from tools.lab import allow, custom_resource_definition, wait_for_value

GROUP = "hive.openshift.io"
INTERNAL_GROUP = "hiveinternal.openshift.io"
CLUSTER = "edge-1"
READ = "get list watch"
ARGS = "/spec/template/spec/containers/0/args"  # Of HiveTest.deployment.


def hive_definitions():
    """Hive's own CRDs where a copy lies beside the repository, and otherwise ones that accept any fields."""
    real = sorted((REPOSITORY.parent / "shared/crds/hive").glob("*.yaml"))
    return [yaml.safe_load(path.read_text()) for path in real] or [
        custom_resource_definition(GROUP, "ClusterDeployment"),
        custom_resource_definition(GROUP, "SyncSet"),
        custom_resource_definition(GROUP, "SelectorSyncSet", namespaced=False),
        custom_resource_definition(INTERNAL_GROUP, "ClusterSync", ["v1alpha1"]),
    ]


@functools.cache
def install_definitions(fleet):
    definitions = hive_definitions()
    for hub in fleet.hubs:
        hub.install(*definitions)


class Hive:
    """One hub's Hive objects. The agent has only the rights that the rule needs."""

    def __init__(self, hub):
        self.hub = hub
        self.records = hub.objects(f"{GROUP}/v1", "ClusterDeployment")
        self.sets = hub.objects(f"{GROUP}/v1", "SyncSet")
        self.selector_sets = hub.cluster.objects(f"{GROUP}/v1", "SelectorSyncSet")
        self.reports = hub.objects(f"{INTERNAL_GROUP}/v1alpha1", "ClusterSync")
        hub.grant(
            allow(READ, "clusterdeployments syncsets", GROUP),
            allow("patch", "clustersyncs/status", INTERNAL_GROUP),
            allow(f"{READ} create", "clustersyncs", INTERNAL_GROUP),
        )
        self.allow_selector_sets(READ)

    def allow_selector_sets(self, verbs):
        rules = [allow(verbs, "selectorsyncsets", GROUP)]
        self.hub.cluster.grant(f"{self.hub.namespace}-selector-sets", self.hub.identity.user, rules)

    def add_record(self, **annotations):
        labels = {"scenario": self.hub.namespace, "region": "north"}
        spec = {"baseDomain": "example.test", "clusterName": CLUSTER, "platform": {"none": {}}, "installed": True}
        self.records.create(CLUSTER, metadata={"labels": labels, "annotations": annotations}, spec=spec)

    def put(self, name, *resources, **spec):
        common = {"clusterDeploymentRefs": [{"name": CLUSTER}], "resourceApplyMode": "Sync"}
        self.sets.apply(name, spec={**common, "resources": resources, **spec})

    def put_selector_set(self, *resources, **more):
        """The scenario's one SelectorSyncSet. It matches no other scenario's record."""
        selector = {"matchLabels": {"scenario": self.hub.namespace, "region": "north"}}
        spec = {"clusterDeploymentSelector": selector, "resourceApplyMode": "Sync", "resources": resources}
        self.selector_sets.apply(self.hub.namespace, spec={**spec, **more})

    def status(self):
        return (self.reports.get(CLUSTER) or {}).get("status", {})

    def results(self, field="syncSets"):
        return {entry["name"]: entry["result"] for entry in self.status().get(field, [])}

    def wait_for_results(self, **results):
        wait_for_value("the ClusterSync", self.results, results)

    def failure(self, name):
        return next(entry["failureMessage"] for entry in self.status()["syncSets"] if entry["name"] == name)


class HiveTest(EndToEndTest):
    """The config is config/hive.yaml with the lab's hubs. Only hub-a has the record."""

    @classmethod
    def setUpClass(cls):
        install_definitions(cls.fleet)

    def setUp(self):
        super().setUp()
        self.hive, self.other_hive = (Hive(hub) for hub in self.hubs)
        self.hive.add_record()
        example = yaml.safe_load((REPOSITORY / "config/hive.yaml").read_text())
        self.config["cluster"] = {**example["cluster"], "namespace": self.hub_a.namespace}
        self.config["sync"] = example["sync"]
        self.config["prune"] = {"hold": "0s", "maxPercent": 100}  # No safeguard hides a wrong prune.

    def config_map(self, name, value="1"):
        metadata = {"name": name, "namespace": self.worker.namespace}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}}

    def deployment(self, name):
        labels = {"app": name}
        containers = [{"name": "main", "image": "main:1", "args": ["-a"]}, {"name": "side", "image": "side:1"}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
        return {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": name, "namespace": self.worker.namespace},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        }

    def secret_mapping(self, source, target):
        return {"sourceRef": {"name": source}, "targetRef": {"name": target, "namespace": self.worker.namespace}}


def append(value):
    return {"op": "add", "path": f"{ARGS}/-", "value": value}


def patch_of(target, patch_type, patch):
    place = {key: value for key, value in target["metadata"].items() if key in ("namespace", "name")}
    identity = {"apiVersion": target["apiVersion"], "kind": target["kind"], **place}
    return {**identity, "patchType": patch_type, "patch": patch if isinstance(patch, str) else json.dumps(patch)}
