"""The mirror rule with `direction: up`, where many workers share one namespace on each hub."""

import copy

from tools.e2e import EndToEndTest
from tools.lab import allow, keeps_value, wait_for_value

OWNER = "hubtether.io/worker"


class Upward(EndToEndTest):
    def setUp(self):
        super().setUp()
        up = {"direction": "up", "namespace": self.worker.namespace, "toNamespace": self.hub_a.namespace}
        self.config["sync"] = [self.scenario.mirror_rule("reports", "v1", "ConfigMap", **up)]
        for hub in self.hubs:
            hub.grant(allow("create patch delete", "configmaps"))
        self.scenario.make_hub_a_active()

    def report(self, name, value):
        self.worker.config_maps.apply(name, data={"value": value})

    def start_second_worker(self):
        """Another record, agent and source namespace. Only the API server is shared with the first."""
        config = copy.deepcopy(self.config)
        config["cluster"]["name"] = "worker-2"
        config["worker"]["namespace"] = f"{self.worker.home}-2"
        config["sync"][0]["mirror"]["namespace"] = namespace = f"{self.worker.namespace}-2"
        for each in (namespace, config["worker"]["namespace"]):
            self.fleet.worker.create_namespace(each)
        for hub in self.hubs:
            hub.records.apply("worker-2", spec={})
            hub.store_claim(self.hub_a.claim(), "worker-2")
        return self.scenario.start_agent(config), self.fleet.worker.objects("v1", "ConfigMap", namespace)

    def test_creation_change_repair_and_deletion(self):
        self.report("health", "good")
        self.start_agent()
        self.hub_a.wait_for("health", "good")
        self.assertEqual(self.hub_a.config_maps["health"]["metadata"]["labels"][OWNER], "worker-1")
        self.report("health", "better")
        self.hub_a.wait_for("health", "better")
        self.hub_a.config_maps.merge("health", data={"value": "drift"})
        self.hub_a.wait_for("health", "better")
        self.worker.config_maps.delete("health")
        self.hub_a.wait_for("health", None)
        self.assertEqual(self.hub_b.config_maps.names(), set())

    def test_a_freeze_stops_writes_to_the_hub(self):
        agent = self.start_agent()
        agent.wait_until_settled()
        self.hub_a.freeze()
        agent.wait_for_phase("Frozen", "hub-a")
        self.report("health", "good")
        self.hub_a.keeps("health", None)
        self.hub_a.thaw()
        self.hub_a.wait_for("health", "good")

    def test_one_worker_cannot_overwrite_anothers_object(self):
        self.report("health", "first")
        self.start_agent()
        self.hub_a.wait_for("health", "first")
        second, second_reports = self.start_second_worker()
        second_reports.apply("health", data={"value": "second"})
        second.wait_for_count("failed", 1)
        second_reports.delete("health")
        self.hub_a.keeps("health", "first")

    def test_two_workers_across_a_failover_to_a_lagging_standby(self):
        self.config["prune"] = {"hold": "500ms"}
        self.start_agent()
        _, second_reports = self.start_second_worker()
        self.report("first-current", "new")
        self.report("first-unmirrored", "new")
        second_reports.apply("second-current", data={"value": "new"})
        expected = {"first-current", "first-unmirrored", "second-current"}
        wait_for_value("hub-a's objects", self.hub_a.config_maps.names, expected)

        # What the hubs' own mirror left on the standby. No agent wrote these.
        for name, worker in {"first-current": 1, "first-gone": 1, "second-current": 2, "third": 3}.items():
            self.hub_b.config_maps.create(name, metadata={"labels": {OWNER: f"worker-{worker}"}}, data={"value": "old"})

        old_hub = self.hub_a.audit()
        for record in ("worker-1", "worker-2"):
            self.hub_b.store_claim(self.hub_b.claim(at=60), record)
        for name in expected:
            self.hub_b.wait_for(name, "new")
        wait_for_value("hub-b's objects", self.hub_b.config_maps.names, expected | {"third"})
        keeps_value("hub-b's objects", self.hub_b.config_maps.names, expected | {"third"})
        self.assertEqual(old_hub.writes(), [])
