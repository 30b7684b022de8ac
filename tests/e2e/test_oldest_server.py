"""A worker of the oldest Kubernetes version that the chart allows."""

import copy

import yaml
from bundles import BundleTest, config_map, container_of, web

from tools import REPOSITORY
from tools.lab import wait_until
from tools.lab.control_plane import ControlPlane
from tools.lab.programs import OLDEST_APISERVER


def with_env(*pairs, **container):
    return web(container={"env": [{"name": name, "value": value} for name, value in pairs], **container})


class OldestWorker(BundleTest):
    """One test, since it needs a server of its own."""

    def setUp(self):
        self.fleet = copy.copy(self.fleet)
        self.fleet.worker = ControlPlane("worker", self.fleet.folder / "oldest", apiserver=OLDEST_APISERVER)
        self.addCleanup(self.fleet.worker.close)
        self.fleet.worker.launch()
        self.fleet.worker.wait_ready()
        super().setUp()

    def env(self):
        return [(each["name"], each["value"]) for each in container_of(self.deployments["web"])["env"]]

    def test_objects_arrive_rest_follow_a_failover_and_are_pruned(self):
        version = self.worker.cluster.api.request("GET", "/version")["gitVersion"]
        chart = yaml.safe_load((REPOSITORY / "packaging/chart/Chart.yaml").read_text())
        self.assertEqual(chart["kubeVersion"], f">={version[1:].rpartition('.')[0]}.0-0")

        # This server cannot record who owns an object with a repeated name, so only the one that counts is sent.
        self.ship(with_env(("A", "1"), ("B", "b"), ("A", "2")))
        self.assertEqual(self.env(), [("B", "b"), ("A", "2")])
        self.ship(with_env(("A", "1"), ("A", "3"), image="web:2"))
        self.assertEqual((self.env(), self.deployments["web"]["metadata"]["generation"]), ([("A", "3")], 2))
        self.assert_at_rest()

        # Such a write, by anyone, wipes managedFields.
        edited = self.deployments["web"]
        container_of(edited)["env"].append({"name": "A", "value": "edited"})
        self.worker.cluster.api.request("PUT", f"{self.deployments.path}/web", edited)
        self.ship(with_env(("A", "1"), ("A", "4")))
        self.assertEqual(self.env(), [("A", "4")])
        self.assert_at_rest()

        self.ship(with_env(("A", "1"), ("A", "$(A):2")), failed=1)
        self.problem("before Kubernetes 1.29")
        self.assertEqual(self.env(), [("A", "4")])

        self.put_bundle(with_env(("A", "1"), ("A", "5")), config_map("revision", "hub-b"), hub=self.hub_b)
        self.hub_b.promote(at=60)
        self.worker.wait_for("revision", "hub-b")
        self.settle()
        self.assertEqual(self.env(), [("A", "5")])
        self.put_bundle(config_map("revision", "last"), hub=self.hub_b)
        wait_until("the prune", lambda: self.deployments.get("web") is None)
