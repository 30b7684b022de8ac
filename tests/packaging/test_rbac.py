"""The chart and the plain manifests grant exactly what `hubtether manifests` asks for."""

import itertools
import json
import unittest

import yaml

from artifacts import PACKAGING, scratch
from chart import PLAIN_CONFIG, config_of, render
from tools.e2e import EndToEndTest
from tools.lab import kubeconfig, run_hubtether

RBAC = "rbac.authorization.k8s.io/v1"
CLUSTER_SCOPED_RECORD = {"apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster", "name": "w"}
KUBESLICE, SYNC_SETS = {"kubeslice": {}}, {"syncSets": {}}


def mirror(api_version, kind, **options):
    return {"mirror": {"apiVersion": api_version, "kind": kind, **options}}


def bundle(**options):
    return {"bundle": options}


def config_with(*rules, **sections):
    return {**PLAIN_CONFIG, "sync": [{"name": f"rule-{n}", **rule} for n, rule in enumerate(rules)], **sections}


def permissions(documents):
    """Every (namespace, name, group, resource, verb) that the roles give, less those that a wider one covers."""
    given = {
        (role["metadata"].get("namespace"), *permission)
        for role in documents
        if role["kind"] in ("Role", "ClusterRole")
        for rule in role["rules"]
        for permission in itertools.product(
            rule.get("resourceNames", [None]), rule["apiGroups"], rule["resources"], rule["verbs"]
        )
    }

    def with_wider(namespace, name, *what):
        return {(*where, *what) for where in itertools.product((namespace, None), (name, None))}

    return {permission for permission in given if with_wider(*permission) & given == {permission}}


def printed_by_the_agent(test, config, *options):
    file = scratch(test) / "config.yaml"
    file.write_text(config)
    result = run_hubtether("manifests", "--config", file, *options)
    test.assertEqual(result.returncode, 0, result.stderr)
    return result.stdout


def assert_same_permissions(test, config, *options):
    chart = render(config=config)
    printed = yaml.safe_load_all(printed_by_the_agent(test, config_of(chart), *options))
    test.assertEqual(permissions(chart), permissions(printed))


class Offline(unittest.TestCase):
    def check(self, *rules, **sections):
        with self.subTest(rules=rules, **sections):
            assert_same_permissions(self, config_with(*rules, **sections), "--offline")

    def check_mirror(self, api_version, kind):
        places = ({}, {"namespace": "from"}, {"toNamespace": "to"}, {"namespace": "from", "toNamespace": "to"})
        for direction, place in itertools.product(("down", "up"), places):
            self.check(mirror(api_version, kind, direction=direction, **place))
        for direction in ("down", "up"):  # With no namespace to default to, it covers them all.
            self.check(mirror(api_version, kind, direction=direction), cluster=CLUSTER_SCOPED_RECORD)

    def test_no_rule(self):
        assert_same_permissions(self, PLAIN_CONFIG, "--offline")

    def test_a_mirror_of_a_namespaced_kind(self):
        self.check_mirror("v1", "Secret")

    def test_a_mirror_of_a_cluster_scoped_kind(self):
        self.check_mirror("storage.k8s.io/v1", "StorageClass")

    def test_a_mirror_of_roles_or_bindings(self):
        for kind in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"):
            self.check_mirror(RBAC, kind)

    def test_a_mirror_of_custom_kinds(self):
        kinds = ("Report", "Policy", "Gateway", "Mesh", "Box", "Quiz", "Class", "EdgeEndpoints", "RoleBinding")
        self.check(*(mirror("example.com/v1", kind) for kind in kinds))
        self.check(mirror("hive.openshift.io/v1", "SelectorSyncSet"))

    def test_kubeslice(self):
        self.check(KUBESLICE)

    def test_sync_sets(self):
        self.check(SYNC_SETS)

    def test_a_bundle_for_the_whole_cluster(self):
        for options in (None, {}, {"kind": "Secret", "namespace": "from", "labelSelector": "a=b", "toNamespace": "to"}):
            self.check({"bundle": options})

    def test_a_bundle_for_some_namespaces(self):
        self.check(bundle(namespaces=["shop", "123"], toNamespace="shop"))
        self.check(bundle(namespaces=["shop"]), bundle(namespaces=["shop", "hubtether"], kind="Secret", adopt=True))
        self.check(bundle(namespaces=["shop"]), bundle(kind="Secret"), mirror("v1", "Secret", toNamespace="shop"))

    def test_one_hub_has_no_standby_to_keep_sources_for(self):
        self.check(bundle(namespaces=["shop"]), SYNC_SETS, hubs=PLAIN_CONFIG["hubs"][:1])

    def test_rules_that_recreate_and_ignore(self):
        options = {"recreate": True, "ignore": ["/spec/replicas"]}
        self.check(mirror("batch/v1", "Job", **options))
        self.check(bundle(namespaces=["shop"], **options))
        self.check({"syncSets": options})

    def test_publish(self):
        secret = {"namespace": "operators", "name": "hub"}
        restart = ["deployment/a", "StatefulSet/b", "daemonset/c"]
        self.check(publish=[{"secret": secret, "restart": restart}, {"kubeconfigFile": "/x"}])

    def test_reports_and_renewal(self):
        hub_a, hub_b = PLAIN_CONFIG["hubs"]
        self.check(report=True)
        for renew in (True, False):
            self.check(hubs=[hub_a, {**hub_b, "renew": renew}])
        self.check(mirror("v1", "Secret", toNamespace="hubtether"), hubs=[{**hub_a, "renew": True}])

    def test_renewal_of_the_workers_token(self):
        file = scratch(self) / "worker.kubeconfig"
        file.write_text(json.dumps(kubeconfig({"server": "https://worker.invalid"}, {"token": "t"})))
        for renew in (True, False):
            self.check(worker={"renew": renew, "kubeconfig": str(file)})
        in_a_pod = render(config=config_with(worker={"renew": True}))
        self.assertEqual(permissions(in_a_pod), permissions(render(config=config_with())))

    def test_the_workers_name_in_a_namespace(self):
        self.check(mirror("v1", "Secret", namespace="fleet-${worker}"))
        self.check(mirror("v1", "Secret", toNamespace="${worker}"), mirror("v1", "Pod", toNamespace="worker-1"))
        self.check(mirror("v1", "Secret"), cluster={"namespace": "${worker}", "name": "123"})
        self.check(mirror(RBAC, "RoleBinding", toNamespace="${worker}-${worker}"))
        self.check(bundle(namespaces=["shop-${worker}"], toNamespace="shop-${worker}"))
        self.check(publish=[{"secret": {"namespace": "operators-${worker}", "name": "hub"}}])

    def test_rules_that_overlap(self):
        system = "kubeslice-system"
        self.check(
            KUBESLICE,
            SYNC_SETS,
            mirror("v1", "Pod", toNamespace="apps"),
            mirror("v1", "ConfigMap", toNamespace="hubtether"),
            mirror("v1", "ConfigMap", toNamespace=system),
            mirror(RBAC, "RoleBinding"),
            mirror(RBAC, "ClusterRoleBinding"),
            publish=[{"secret": {"namespace": system, "name": "hub"}, "restart": ["daemonset/router"]}],
        )

    def test_the_plain_manifests(self):
        printed = printed_by_the_agent(self, (PACKAGING / "manifests/config.yaml").read_text(), "--offline")
        self.assertEqual((PACKAGING / "manifests/rbac.yaml").read_text(), printed)


class WithDiscovery(EndToEndTest):
    def test_a_mirror_of_every_kind_that_the_server_has(self):
        api = self.fleet.worker.api
        versions = (group["preferredVersion"]["groupVersion"] for group in api.request("GET", "/apis")["groups"])
        rules = [
            mirror(version, resource["kind"])
            for version in ("v1", *versions)
            for resource in api.request("GET", "/api/v1" if version == "v1" else f"/apis/{version}")["resources"]
            if {"watch", "patch"} <= set(resource["verbs"])
        ]
        self.assertGreater(len(rules), 40)
        config = config_with(*rules, worker={"kubeconfig": str(self.worker.kubeconfig)})
        assert_same_permissions(self, config)
        assert_same_permissions(self, config, "--offline")
