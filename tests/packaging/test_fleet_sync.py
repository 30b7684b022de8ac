"""The chart's option for `fleet sync --watch`. Its unit is in test_systemd.py."""

import base64
import shutil
import unittest

from artifacts import CHART, run
from chart import PLAIN_CONFIG, helm_template, only, render
from guide import commands
from pod import Pod
from sync_fleet import WORKER, SyncFleet
from tools.e2e import EndToEndTest
from tools.lab import wait_for_value, wait_until

NAME = "hubtether-fleet-sync"
SYNC = {"enabled": True, "fleetFile": "# ${worker} {{ as written }}\n", "kubeconfigSecret": "hubs"}
NO_AGENT = {"enabled": False}
MONITORING = {"podMonitor": True, "prometheusRule": True}
OWN = {("Deployment", NAME), ("PodMonitor", NAME), ("Secret", "hubtether-fleet-file")}


def names(chart):
    return {(each["kind"], each["metadata"]["name"]) for each in chart}


def selects(selecting, workload):
    wanted = selecting["spec"]["selector"]["matchLabels"]
    return wanted.items() <= workload["spec"]["template"]["metadata"]["labels"].items()


class Rendering(unittest.TestCase):
    def test_it_is_off_by_default_and_changes_nothing_of_the_agents(self):
        values = {"config": PLAIN_CONFIG, "monitoring": MONITORING, "env": [{"name": "OF_THE_AGENT", "value": "1"}]}
        without, both = render(**values), render(**values, fleetSync=SYNC)
        self.assertEqual(names(both) - names(without), OWN)
        self.assertEqual([each for each in both if names([each]) <= names(without)], without)
        self.assertNotIn("env", only(both, "Deployment", NAME)["spec"]["template"]["spec"]["containers"][0])
        # null leaves the keys unset, as `helm upgrade --reuse-values` does.
        self.assertEqual(render(**values, fleetSync=None, agent=None), without)

    def test_no_selector_takes_the_others_pods(self):
        labels = {"app.kubernetes.io/name": "hubtether"}
        chart = render(config=PLAIN_CONFIG, fleetSync=SYNC, monitoring=MONITORING, podLabels=labels)
        agent, sync = only(chart, "DaemonSet"), only(chart, "Deployment", NAME)
        for own, other in ((agent, sync), (sync, agent)):
            for selecting in (own, only(chart, "PodMonitor", own["metadata"]["name"])):
                self.assertEqual((selects(selecting, own), selects(selecting, other)), (True, False))

    def test_without_the_agent_there_is_no_account_role_or_hub_secret(self):
        values = {"config": PLAIN_CONFIG, "hubSecrets": {"hub-a": {"token": "t"}}, "monitoring": MONITORING}
        chart = render(**values, agent=NO_AGENT, fleetSync={**SYNC, "replicas": 2})
        self.assertEqual(names(chart), OWN | {("PrometheusRule", "hubtether")})
        self.assertEqual(only(chart, "Deployment", NAME)["spec"]["replicas"], 2)
        stored = only(chart, "Secret", "hubtether-fleet-file")["data"]["fleet.yaml"]
        self.assertEqual(base64.b64decode(stored).decode(), SYNC["fleetFile"])

    def test_missing_and_misspelt_values_are_named(self):
        for change, named in (
            ({"enabled": False}, "fleetSync.enabled"),
            ({"fleetFile": ""}, "fleetSync.fleetFile"),
            ({"kubeconfigSecret": ""}, "fleetSync.kubeconfigSecret"),
            ({"listen": "127.0.0.1:9441"}, "listen"),
            ({"replica": 2}, "replica"),
        ):
            with self.subTest(named):
                result = helm_template({"agent": NO_AGENT, "fleetSync": {**SYNC, **change}})
                self.assertNotEqual(result.returncode, 0)
                self.assertIn(named, result.stderr)


class InstallGuide(EndToEndTest):
    def test_the_pod_copies_with_the_shipped_rights_and_is_replaced_for_a_new_fleet_file(self):
        fleet, cluster = SyncFleet(self.scenario), self.worker.cluster
        operator = fleet.operator
        operator.add_bundle_rule()
        operator.save()
        shutil.copy(CHART, operator.folder)
        environment = ("env", f"HOME={operator.folder}", f"KUBECONFIG={cluster.admin_kubeconfig}")
        script = commands("The sync service with Helm")
        run(*environment, "bash", "-euc", script, cwd=operator.folder)
        restricted = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        cluster.objects("v1", "Namespace").merge(NAME, metadata=restricted)

        pod = Pod(self, cluster, NAME, "Deployment", NAME)
        wait_until("the pod to be ready", lambda: pod.probe("readinessProbe"))
        self.assertFalse((pod.root / "var/run/secrets/kubernetes.io").exists())
        fleet.check_copy("created")
        fleet.check_copy("changed")
        self.hub_a.cluster.objects("v1", "ConfigMap", operator.sources_of(WORKER)).delete("greeting")
        fleet.wait_for_copy(None)
        # The standby lacks this namespace.
        self.hub_a.cluster.create_namespace(operator.shared_namespace)
        operator.bundles(self.hub_a).apply("shop", metadata={"labels": {"hubtether.io/bundle": "shop"}})
        wait_for_value("the standby's bundles", operator.bundles(self.hub_b).names, {"shop"})
        operator.records(self.hub_a).merge(WORKER, metadata={"labels": {"region": "north"}})
        wait_until("the record's label", lambda: operator.records(self.hub_b).names(labelSelector="region=north"))

        self.assertTrue(pod.probe("livenessProbe"))
        pod.process.terminate()
        self.assertEqual(pod.process.wait(20), 0)

        operator.fleet_file["log"] = {"format": "json"}
        operator.save()
        run(*environment, "bash", "-euc", script[script.index("helm ") :], cwd=operator.folder)
        self.assertEqual(cluster.objects("apps/v1", "Deployment", NAME)[NAME]["metadata"]["generation"], 2)
