"""The chart's pods at work."""

import base64

import yaml

from installed import InstalledTest
from pods import PATIENCE, container_of
from tools.lab import keeps_value, wait_for_value, wait_until


class Agent(InstalledTest):
    def leaders(self):
        """By their own word."""
        return [pod for pod in self.pods.names() if self.status_in(pod).get("leader")]

    def test_an_install_runs_a_pod_on_each_node_and_one_of_them_leads(self):
        pods = self.pods.items()
        self.assertEqual([container_of(pod)["restartCount"] for pod in pods], [0, 0])
        wait_until("one leader", lambda: self.leaders() == [self.holder()], PATIENCE)

        check, status = (line for line in self.notes.splitlines() if line.strip().startswith("kubectl"))
        self.user.type(check)
        self.assertIn(self.active.name, self.user.type(status))

    def test_sources_are_synced_repaired_and_pruned(self):
        self.put("passing", "wanted", *self.site.hubs)
        wait_for_value("the copy", lambda: self.value("passing"), "wanted", PATIENCE)
        self.synced.merge("passing", data={"value": "drifted"})
        wait_for_value("the copy", lambda: self.value("passing"), "wanted", PATIENCE)
        for hub in self.site.hubs:
            hub.objects("v1", "ConfigMap", "fleet-worker-1").delete("passing")
        wait_for_value("the copy", lambda: self.value("passing"), None, PATIENCE)

        data = {"password": base64.b64encode(b"sesame").decode()}
        for hub in self.site.hubs:
            hub.objects("v1", "Secret", "fleet-worker-1").apply("login", data=data)
        copy = wait_until("the Secret", lambda: self.worker.objects("v1", "Secret", "apps").get("login"), PATIENCE)
        self.assertEqual(copy["data"], data)

    def test_a_failover_restarts_no_pod(self):
        before = self.containers()
        self.lose_the_active()
        self.assertEqual(self.containers(), before)

    def test_the_work_goes_on_when_the_leading_pod_is_deleted(self):
        leader = self.holder()
        self.pods.delete(leader)
        wait_until("another pod to lead", lambda: self.holder() not in ("", leader), PATIENCE)
        self.change_arrives(*self.site.hubs)

    def test_a_changed_config_restarts_no_pod(self):
        before = self.containers()
        fleet = yaml.safe_load(self.user.fleet_file.read_text())
        mirror = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "more-${worker}", "toNamespace": "more"}
        fleet["sync"].append({"name": "more", "mirror": mirror})
        self.user.fleet_file.write_text(yaml.safe_dump(fleet))
        self.user.enroll()  # The rule needs new rights on the worker.
        for hub in self.site.hubs:
            hub.objects("v1", "ConfigMap", "more-worker-1").apply("new")
        copies = self.worker.objects("v1", "ConfigMap", "more")
        keeps_value("the copy, before the upgrade", lambda: copies.get("new"), None)

        self.user.helm_install()
        wait_until("the new rule's object", lambda: copies.get("new"), PATIENCE)
        self.assertEqual(self.status_in(self.holder())["updates"]["source"], "file")
        self.assertEqual(self.containers(), before)

    def test_an_uninstall_leaves_what_was_synced(self):
        greeting = self.synced["greeting"]
        self.user.type("helm --namespace hubtether uninstall hubtether")
        wait_for_value("the pods", self.pods.names, set(), PATIENCE)
        self.assertEqual(self.holder(), "")
        self.assertEqual(self.worker.objects("v1", "Secret", "hubtether").names(), {"hubtether-tokens"})
        self.assertIsNotNone(self.worker.objects("v1", "ConfigMap", "hubtether").get("hubtether-state"))

        self.put("greeting", "too late", *self.site.hubs)
        keeps_value("the greeting", lambda: self.synced.get("greeting"), greeting, duration=5)
